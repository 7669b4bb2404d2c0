import { Observable, type OperatorFunction, tap } from 'rxjs'
import type { Filter } from '../protocol/filter'
import { readFilters } from '../protocol/filter-input'
import { Run } from '../query/run'
import type { QueryMessage, QueryOptions } from '../query/types'
import type { Relay } from '../relay/relay'
import { checkRelay } from './source'

/**
 * Fetches all that matches the filters from each relay of the source, and says for each whether it got everything.
 *
 * Events are verified and then delivered once. A report comes whenever all the relays present have settled, and the
 * stream completes once the source has and the last report is out. What a relay does is a status: the stream errors
 * only for a mistake in the filters or the options.
 *
 * @example
 * pool.relays(urls).pipe(completeness({ authors: [pubkey] }))
 */
export function completeness(
  filters: Filter | readonly Filter[],
  options: QueryOptions = {},
): OperatorFunction<Relay, QueryMessage> {
  return (relays) =>
    new Observable((subscriber) => {
      const run = new Run(subscriber, readFilters(filters), options)
      return relays.pipe(tap(checkRelay)).subscribe({
        next: (relay) => run.add(relay),
        error: (error) => subscriber.error(error),
        complete: () => run.endOfRelays(),
      })
    })
}
