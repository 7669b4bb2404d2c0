import { Observable, type OperatorFunction } from 'rxjs'
import { isSettled, type RelayStatus, type Report } from '../ledger/status'
import { Deletions } from '../protocol/deletions'
import { type NostrEvent, newestFirst } from '../protocol/event'
import { checkOptions, mistake } from '../protocol/mistake'
import { Versions } from '../protocol/versions'
import type { QueryMessage } from '../query/types'
import type { Timer } from '../relay/time'
import type { Progress, ReportOf } from './select'

/** What a view binds to. Each emission is a new, frozen object, and `events` is a new array only if it has changed. */
export interface Timeline<Outcome extends Report = Report> {
  /** Newest first, without replaced versions, deleted events or the deletion requests themselves. */
  readonly events: readonly NostrEvent[]
  /** History is being fetched. False while the query waits for demand. */
  readonly loading: boolean
  /** No relay has more history to give. Whether that was everything, `report` says. */
  readonly ended: boolean
  /** Each relay's latest status, by URL. */
  readonly relays: Progress
  /** The latest report, once there is one. */
  readonly report?: Outcome
}

/** Options for {@link timeline}. */
export interface TimelineOptions {
  /** Changes are gathered for this long. 50 by default. A report is passed on at once. */
  readonly batchMs?: number
  /** Keep only this many of the newest events, for a live view that is left open. */
  readonly keep?: number
}

/** Folds a query into a sorted list and its loading state. It emits at once, and then in batches. */
export function timeline<Message extends QueryMessage>(
  options: TimelineOptions = {},
): OperatorFunction<Message, Timeline<ReportOf<Message>>> {
  return (source) =>
    new Observable((subscriber) => {
      const { batchMs = 50, keep = Infinity } = checkOptions(options, ['batchMs', 'keep'])
      const versions = new Versions()
      const deletions = new Deletions()
      const statuses = new Map<string, RelayStatus>()
      /** Relays whose history has been read, so that a live outage does not look like more to scroll to. */
      const readOnce = new Set<string>()
      let events: readonly NostrEvent[] = Object.freeze([])
      let arrived: NostrEvent[] = []
      let mayHaveLosses = false
      let report: ReportOf<Message> | undefined
      let timer: Timer

      const isCurrent = (event: NostrEvent): boolean => !versions.isSuperseded(event) && !deletions.isDeleted(event)
      const updateEvents = (): void => {
        const kept = mayHaveLosses ? events.filter(isCurrent) : events
        const added = arrived.filter(isCurrent)
        arrived = []
        mayHaveLosses = false
        if (added.length === 0 && kept.length === events.length) return
        // Merged queries, such as the retry of a gap, can each deliver the same event.
        const sorted = [...kept, ...added]
          .sort(newestFirst)
          .filter((event, index, all) => event.id !== all[index - 1]?.id)
        events = Object.freeze(sorted.slice(0, keep))
      }
      const emit = (): void => {
        clearTimeout(timer)
        timer = undefined
        updateEvents()
        const unread = [...statuses].flatMap(([relay, status]) =>
          isSettled(status) || (readOnce.has(relay) && status.behindSince !== undefined) ? [] : [status],
        )
        const ended = unread.length === 0 && (statuses.size > 0 || report !== undefined)
        const loading = !ended && (statuses.size === 0 || unread.some(({ paused }) => !paused))
        const relays = Object.freeze(Object.fromEntries(statuses))
        subscriber.next(Object.freeze({ events, loading, ended, relays, ...(report && { report }) }))
      }
      const next = (message: QueryMessage): void => {
        if (!message.type) return subscriber.error(mistake('timeline', 'needs messages: leave out events() before it'))
        if (message.type === 'report') {
          report = message.report
          return emit()
        }
        if (message.type === 'status') {
          statuses.set(message.relay, message.status)
          if (isSettled(message.status)) readOnce.add(message.relay)
        } else if (message.type !== 'event') return
        else if (deletions.note(message.event)) mayHaveLosses = true
        else {
          mayHaveLosses = versions.note(message.event) || mayHaveLosses
          arrived.push(message.event)
        }
        timer ??= setTimeout(emit, batchMs)
      }
      const complete = (): void => {
        if (timer !== undefined) emit()
        subscriber.complete()
      }

      subscriber.add(() => clearTimeout(timer))
      emit()
      return subscriber.closed
        ? undefined
        : source.subscribe({ next, complete, error: (error) => subscriber.error(error) })
    })
}
