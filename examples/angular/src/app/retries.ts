import type { Gap, QueryMessage, RelayPool, RelayStatus } from 'rx-eose'
import { filter, map, mergeMap, type Observable, scan, share, startWith } from 'rxjs'

/** The status of the latest retry of each gap, by `gapKey`. */
export type Retries = ReadonlyMap<string, RelayStatus>

/** A gap can be a relay's whole history. What one retry leaves comes back as a smaller gap. */
const MAX_EVENTS = 500

export function gapKey({ relay, filter }: Gap): string {
  return JSON.stringify([relay, filter.since, filter.until, filter.authors])
}

/** Queries each gap again. The statuses are kept apart, or they would replace the feed's own for that relay. */
export function retryGaps(
  pool: RelayPool,
  gaps$: Observable<Gap>,
): { events$: Observable<QueryMessage>; retries$: Observable<Retries> } {
  const messages$ = gaps$.pipe(
    mergeMap((gap) =>
      pool.query([gap.relay], gap.filter, { maxEvents: MAX_EVENTS }).pipe(map((message) => ({ gap, message }))),
    ),
    share(),
  )
  const none: Retries = new Map()
  return {
    events$: messages$.pipe(
      map(({ message }) => message),
      filter(({ type }) => type === 'event'),
    ),
    retries$: messages$.pipe(
      scan(
        (all, { gap, message }) => (message.type === 'status' ? new Map(all).set(gapKey(gap), message.status) : all),
        none,
      ),
      startWith(none),
    ),
  }
}
