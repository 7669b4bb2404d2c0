import { filter, map, type Observable, type OperatorFunction, scan } from 'rxjs'
import type { RelayStatus } from '../ledger/status'
import type { NostrEvent } from '../protocol/event'
import type { RunningMessage } from '../query/types'

/** Each relay's latest status, by URL. */
export type Progress = Readonly<Record<string, RelayStatus>>

/** The kind of report that a stream carries. An outbox's says more than a pool's. */
export type ReportOf<Message extends RunningMessage> = Extract<Message, { type: 'report' }>['report']

function ofType<Type extends RunningMessage['type']>(
  source: Observable<RunningMessage>,
  type: Type,
): Observable<Extract<RunningMessage, { type: Type }>> {
  return source.pipe(filter((message): message is Extract<RunningMessage, { type: Type }> => message.type === type))
}

/** Just the events. Whether they are all there is, only the report can tell. */
export function events(): OperatorFunction<RunningMessage, NostrEvent> {
  return (source) => ofType(source, 'event').pipe(map((message) => message.event))
}

/** Just the reports: one for a fixed list of relays, and one each time that a live or changing query settles. */
export function report<Message extends RunningMessage>(): OperatorFunction<Message, ReportOf<Message>> {
  return (source) => ofType(source, 'report').pipe(map((message) => message.report as ReportOf<Message>))
}

/** A new snapshot of every relay's status on each change, for a progress display. */
export function progress(): OperatorFunction<RunningMessage, Progress> {
  return (source) =>
    ofType(source, 'status').pipe(scan((all, { relay, status }) => ({ ...all, [relay]: status }), {} as Progress))
}
