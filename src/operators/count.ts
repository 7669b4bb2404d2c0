import { concatMap, defer, from, type Observable, type OperatorFunction, reduce, takeWhile } from 'rxjs'
import { type Filter, tagsOf } from '../protocol/filter'
import { readFilters } from '../protocol/filter-input'
import { chunk } from '../protocol/filter-size'
import { mistake } from '../protocol/mistake'
import type { Relay } from '../relay/relay'
import { ask, type Declined } from './ask'
import { askEach } from './source'

/** One relay's answer to `count`. It is `approximate` if the relay says so, or if pieces may overlap. */
export type CountResult =
  | { readonly relay: string; readonly state: 'counted'; readonly count: number; readonly approximate: boolean }
  | Declined

function countPiece(relay: Relay, filter: Filter): Observable<CountResult> {
  return ask<CountResult>(relay, {
    mode: 'once',
    open: (id) => ['COUNT', id, filter],
    read(message, notice) {
      if (message.type !== 'COUNT') return undefined
      const { count, approximate } = message
      // khatru refuses with a NOTICE and a count of 0.
      if (count === 0 && notice) return { fault: { kind: 'error', detail: notice } }
      return { answer: { relay: relay.url, state: 'counted', count, approximate } }
    },
  })
}

function add(total: CountResult, piece: CountResult): CountResult {
  if (total.state !== 'counted' || piece.state !== 'counted') return piece
  return { ...total, count: total.count + piece.count, approximate: total.approximate || piece.approximate }
}

/**
 * Asks each relay of the source for a NIP-45 count. It is no evidence of completeness: relays cap their counts,
 * and count events that they do not serve. Long lists are counted in pieces and added up.
 */
export function count(filter: Filter): OperatorFunction<Relay, CountResult> {
  return (relays) =>
    defer(() => {
      if (Array.isArray(filter)) throw mistake('filter', 'must be one filter: count each on its own')
      const [whole = {}] = readFilters(filter)
      const pieces = chunk(whole)
      // An event can carry tag values from two pieces, and is then counted twice.
      const approximate = tagsOf(pieces[0] ?? {}).some(([field, { length }]) => length !== whole[field]?.length)
      const countOn = (relay: Relay): Observable<CountResult> =>
        from(pieces).pipe(
          concatMap((piece) => countPiece(relay, piece)),
          takeWhile(({ state }) => state === 'counted', true),
          reduce(add, { relay: relay.url, state: 'counted', count: 0, approximate }),
        )
      return askEach(relays, countOn)
    })
}
