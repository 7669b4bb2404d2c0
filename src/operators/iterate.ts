import { type Observable, Subject } from 'rxjs'
import type { RelayUrls } from '../pool/pool'
import { isRecord, sizeOf } from '../protocol/event'
import { checkOptions, mistake } from '../protocol/mistake'
import type { Filters, FiltersMessage, QueryMessage, QueryOptions, RunningMessage } from '../query/types'

/** Options for {@link iterate}. */
export interface IterateOptions extends Omit<QueryOptions, 'demand'> {
  /** How many events of history may be asked for ahead of the loop. 500 by default; 10,000 pages at full speed. */
  readonly prefetch?: number
}

/** A `RelayPool`, or what `outbox` returns. */
export interface Queryable<Message extends QueryMessage = QueryMessage> {
  /** Fetches all that matches the filters, as `completeness` does. */
  query(urls: RelayUrls, filters: Filters, options?: QueryOptions): Observable<Message>
}

/** One that takes its filters as an observable too. */
type Followable<Message extends QueryMessage> = Queryable<Message> & {
  query(urls: RelayUrls, filters: Observable<Filters>, options?: QueryOptions): Observable<RunningMessage>
}

/** Live events cannot be slowed. Past this much memory, the query ends and says from when events are missing. */
const MAX_LIVE_BYTES = 96 * 2 ** 20
const TOO_SLOW = 'the loop is too far behind the live events'

/**
 * A query for `for await`. History is fetched only as fast as the loop takes it, and leaving the loop closes the
 * subscriptions. Live events cannot be slowed: once 96 MB of them wait, the query ends `aborted`, with a report and
 * gaps. So does it when its `signal` aborts.
 *
 * @example
 * for await (const message of iterate(pool, urls, { kinds: [1] })) {
 *   if (message.type === 'event') await save(message.event)
 * }
 */
export function iterate<Message extends QueryMessage>(
  source: Queryable<Message>,
  urls: RelayUrls,
  filters: Filters,
  options?: IterateOptions,
): AsyncGenerator<Message, void, undefined>
/** Each value takes the place of the last, and only the difference is fetched. A `filters` message marks the change. */
export function iterate<Message extends QueryMessage>(
  source: Followable<Message>,
  urls: RelayUrls,
  filters: Filters | Observable<Filters>,
  options?: IterateOptions,
): AsyncGenerator<Message | FiltersMessage, void, undefined>
/** Type inference reads the last signature only. */
export function iterate<Message extends QueryMessage>(
  source: Queryable<Message>,
  urls: RelayUrls,
  filters: Filters,
  options?: IterateOptions,
): AsyncGenerator<Message, void, undefined>
export async function* iterate(
  source: Queryable,
  urls: RelayUrls,
  filters: Filters | Observable<Filters>,
  options: IterateOptions = {},
): AsyncGenerator<RunningMessage, void, undefined> {
  if (!source?.query) throw mistake('the source', 'must be a pool: use iterate(pool, urls, filters)')
  if (!isRecord(options as unknown)) throw mistake('options', 'must be an object')
  const { prefetch: given, signal, ...queryOptions } = options
  const { prefetch = 500 } = checkOptions({ prefetch: given }, ['prefetch'])
  if ('demand' in options && options.demand) throw mistake('demand', 'is set by the loop: use prefetch')
  if (signal && !signal.addEventListener) throw mistake('signal', 'must be an AbortSignal')
  const demand = new Subject<number>()
  const abort = new AbortController()
  const onAbort = (): void => abort.abort(signal?.reason)
  const liveSize = (message: RunningMessage): number =>
    message.type === 'event' && message.live ? sizeOf(message.event) : 0
  let queue: RunningMessage[] = []
  let liveBytes = 0
  let ending: { error: unknown } | 'complete' | undefined
  let wake = (): void => {}
  const end = (how: typeof ending): void => {
    ending = how
    wake()
  }
  if (signal?.aborted) onAbort()
  const subscription = source
    .query(urls, filters as Filters, { ...queryOptions, demand, signal: abort.signal })
    .subscribe({
      next(message) {
        queue.push(message)
        liveBytes += liveSize(message)
        if (liveBytes > MAX_LIVE_BYTES) abort.abort(TOO_SLOW)
        wake()
      },
      error: (error) => end({ error }),
      complete: () => end('complete'),
    })
  signal?.addEventListener('abort', onAbort)
  try {
    let taken = 0
    demand.next(Math.ceil(prefetch))
    while (queue.length > 0 || !ending) {
      if (queue.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve
        })
      }
      const batch = queue.reverse()
      queue = []
      for (let message = batch.pop(); message; message = batch.pop()) {
        liveBytes -= liveSize(message)
        yield message
        if (message.type !== 'event' || message.live || ++taken < prefetch / 2) continue
        demand.next(taken)
        taken = 0
      }
    }
    if (ending !== 'complete') throw ending.error
  } finally {
    signal?.removeEventListener('abort', onAbort)
    subscription.unsubscribe()
  }
}
