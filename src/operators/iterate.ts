import { type Observable, Subject } from 'rxjs'
import type { RelayUrls } from '../pool/pool'
import { isRecord } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { checkOptions, mistake } from '../protocol/mistake'
import type { QueryMessage, QueryOptions } from '../query/types'

/** Options for {@link iterate}. */
export interface IterateOptions extends Omit<QueryOptions, 'demand'> {
  /** How many events of history may be asked for ahead of the loop. 500 by default; 10,000 pages at full speed. */
  readonly prefetch?: number
}

/** A `RelayPool`, or what `outbox` returns. */
export interface Queryable<Message extends QueryMessage = QueryMessage> {
  /** Fetches all that matches the filters, as `completeness` does. */
  query(urls: RelayUrls, filters: Filter | readonly Filter[], options?: QueryOptions): Observable<Message>
}

/**
 * A query for `for await`. History is fetched only as fast as the loop takes it, and leaving the loop closes the
 * subscriptions. Live events cannot be slowed, and wait in memory. An aborted `signal` ends the loop after a report.
 *
 * @example
 * for await (const message of iterate(pool, urls, { kinds: [1] })) {
 *   if (message.type === 'event') await save(message.event)
 * }
 */
export async function* iterate<Message extends QueryMessage>(
  source: Queryable<Message>,
  urls: RelayUrls,
  filters: Filter | readonly Filter[],
  options: IterateOptions = {},
): AsyncGenerator<Message, void, undefined> {
  if (!source?.query) throw mistake('the source', 'must be a pool: use iterate(pool, urls, filters)')
  if (!isRecord(options as unknown)) throw mistake('options', 'must be an object')
  const { prefetch: given, ...queryOptions } = options
  const { prefetch = 500 } = checkOptions({ prefetch: given }, ['prefetch'])
  if ('demand' in options && options.demand) throw mistake('demand', 'is set by the loop: use prefetch')
  const demand = new Subject<number>()
  let queue: Message[] = []
  let ending: { error: unknown } | 'complete' | undefined
  let wake = (): void => {}
  const end = (how: typeof ending): void => {
    ending = how
    wake()
  }
  const subscription = source.query(urls, filters, { ...queryOptions, demand }).subscribe({
    next(message) {
      queue.push(message)
      wake()
    },
    error: (error) => end({ error }),
    complete: () => end('complete'),
  })
  try {
    let taken = 0
    demand.next(Math.ceil(prefetch))
    while (queue.length > 0 || !ending) {
      if (queue.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve
        })
      }
      const batch = queue
      queue = []
      for (const message of batch) {
        yield message
        if (message.type !== 'event' || message.live || ++taken < prefetch / 2) continue
        demand.next(taken)
        taken = 0
      }
    }
    if (ending !== 'complete') throw ending.error
  } finally {
    subscription.unsubscribe()
  }
}
