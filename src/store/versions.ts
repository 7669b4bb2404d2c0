/**
 * A store drops an old version for every reader, wherever the newer one came from. To a reader who is not given the
 * newer one, a claim would then say that the relay has none. Lookups and outbox must not be told that.
 */
import type { Filter } from '../protocol/filter'
import { addressOf } from '../protocol/versions'
import type { Claim, Selection, Store } from './store'

/** The authors of the versions that are held, and that the selection is not given. */
async function hiddenFrom(store: Store, selection: Selection): Promise<string[]> {
  const [given, held] = await Promise.all([
    store.read(selection),
    store.read({ filter: selection.filter, ofEveryIdentity: true }),
  ])
  const ids = new Set(given.events.map(({ id }) => id))
  return held.events.flatMap((event) => (addressOf(event) && !ids.has(event.id) ? event.pubkey : []))
}

/** It keeps its seconds, since a new claim must reach as far. */
function without(claim: Claim, hidden: ReadonlySet<string>): Claim {
  const { authors } = claim.lists
  const lists = authors ? { authors: authors.filter((author) => !hidden.has(author)) } : { kinds: [] }
  return { ...claim, lists: { ...claim.lists, ...lists } }
}

/** The store for a query of these filters, whose relays are asked again wherever a version may have been dropped so. */
export function forVersions(store: Store, filtersOf: () => readonly Filter[], takesAnyCopy: boolean): Store {
  /** The relays of a query ask together, and share an answer if it is the same for all. */
  const asking = new Map<string, Promise<string[][]>>()
  const hiddenAt = (relay: string | undefined, identity: string): Promise<string[][]> => {
    const filters = filtersOf()
    const name = JSON.stringify([relay, identity, filters])
    const answer =
      asking.get(name) ??
      Promise.all(filters.map((filter) => hiddenFrom(store, { filter, relay, identity }))).finally(() =>
        asking.delete(name),
      )
    asking.set(name, answer)
    return answer
  }
  return {
    origin: store,
    read: (selection) => store.read(takesAnyCopy ? { ...selection, relay: undefined } : selection),
    positions: (selection) => store.positions(selection),
    async claims(key) {
      const [stored, authors] = await Promise.all([
        store.claims(key),
        hiddenAt(takesAnyCopy ? undefined : key.relay, key.identity),
      ])
      const hidden = new Set(authors.flat())
      return hidden.size > 0 ? { ...stored, claims: stored.claims.map((claim) => without(claim, hidden)) } : stored
    },
    write: (receipts, updates) => store.write(receipts, updates),
    evict: (before) => store.evict(before),
  }
}
