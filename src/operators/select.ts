import { filter, map, type Observable, type OperatorFunction, scan } from 'rxjs'
import type { RelayStatus, Report } from '../paging/status'
import type { NostrEvent } from '../protocol/event'
import type { QueryMessage } from '../query/types'

/** Each relay's latest status, by URL. */
export type Progress = Readonly<Record<string, RelayStatus>>

function ofType<Message extends QueryMessage, Type extends QueryMessage['type']>(
  source: Observable<Message>,
  type: Type,
): Observable<Extract<Message, { type: Type }>> {
  return source.pipe(filter((message): message is Extract<Message, { type: Type }> => message.type === type))
}

/** Just the events. Whether they are all there is, only the report can tell. */
export function events(): OperatorFunction<QueryMessage, NostrEvent> {
  return (source) => ofType(source, 'event').pipe(map((message) => message.event))
}

/** Just the reports: one for a fixed list of relays, and one each time that a live or changing query settles. */
export function report(): OperatorFunction<QueryMessage, Report> {
  return (source) => ofType(source, 'report').pipe(map((message) => message.report))
}

/** A new snapshot of every relay's status on each change, for a progress display. */
export function progress(): OperatorFunction<QueryMessage, Progress> {
  return (source) =>
    ofType(source, 'status').pipe(scan((all, { relay, status }) => ({ ...all, [relay]: status }), {} as Progress))
}
