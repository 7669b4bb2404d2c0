import { type NostrEvent, newestFirst, type Position } from '../protocol/event'
import { type EventStore, eventStore } from './event-store'
import {
  afterEviction,
  arrivalsOf,
  clipClaims,
  copyOf,
  type Kept,
  type KeptTest,
  NO_EVICTIONS,
  positionsOf,
  secondsOf,
  testsOf,
  tombstoneOf,
  withSources,
} from './kept'
import { type AddressMark, addressesOf, isHit, settle } from './settle'
import type { Claim, ClaimKey, Selection } from './store'
import { MORTAL, termListsOf, termsOf } from './terms'

const EVERY = ''

/** Events by id and by term. A term's list may name events that have since lost the term. */
class Shelves {
  readonly byId = new Map<string, Kept>()
  readonly #byTerm = new Map<string, Position[]>()
  readonly #unsorted = new Set<Position[]>()

  put(kept: Kept): void {
    const old = this.byId.get(kept.id)
    const listed = new Set(old && [EVERY, ...termsOf(old)])
    const position = { id: kept.id, created_at: kept.created_at }
    this.byId.set(kept.id, kept)
    for (const term of [EVERY, ...termsOf(kept)]) {
      if (listed.has(term)) continue
      const list = this.#byTerm.get(term) ?? []
      this.#byTerm.set(term, list)
      if (list.push(position) > 1) this.#unsorted.add(list)
    }
  }

  /** The newest that pass the test, looked for under the selection's rarest terms. */
  find(selection: Selection, test: KeptTest, limit: number): Kept[] {
    const { ids } = selection.filter
    if (ids) {
      const named = [...new Set(ids)].flatMap((id) => this.byId.get(id) ?? [])
      return named.filter(test).sort(newestFirst).slice(0, limit)
    }
    const size = (terms: string[]): number =>
      terms.reduce((sum, term) => sum + (this.#byTerm.get(term)?.length ?? 0), 0)
    const rarest = termListsOf(selection).reduce((a, b) => (size(b) < size(a) ? b : a), [EVERY])
    return this.under(rarest, selection, test, limit)
  }

  under(terms: readonly string[], selection: Selection, test: KeptTest, limit: number): Kept[] {
    let { since, until } = secondsOf(selection)
    let found = new Set<Kept>()
    const newest = (): Kept[] => [...found].sort(newestFirst).slice(0, limit)
    for (const term of terms) {
      const list = this.#byTerm.get(term) ?? []
      if (this.#unsorted.delete(list)) list.sort(newestFirst)
      for (let index = firstUpTo(list, until), taken = 0; taken < limit; index++) {
        const position = list[index]
        if (!position || position.created_at < since) break
        const kept = this.byId.get(position.id) as Kept
        if (!test(kept)) continue
        found.add(kept)
        taken++
      }
      if (found.size <= 2 * limit) continue
      // A full page is in hand, so the other terms need not be read below it.
      const page = newest()
      found = new Set(page)
      since = (page.at(-1) as Kept).created_at
    }
    return newest()
  }
}

function firstUpTo(list: readonly Position[], until: number): number {
  let [low, high] = [0, list.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if ((list[middle] as Position).created_at > until) low = middle + 1
    else high = middle
  }
  return low
}

/** A store that lasts as long as the page or the process. */
export function memoryStore(): EventStore {
  let shelves = new Shelves()
  let evictions = NO_EVICTIONS
  const addresses = new Map<string, AddressMark>()
  const deletions = new Set<string>()
  /** As JSON, so that no object is shared with a caller. */
  const claims = new Map<string, string>()
  const nameOf = ({ relay, identity, shape }: ClaimKey): string => JSON.stringify([relay, identity, shape])
  const parse = (json = '[]'): Claim[] => JSON.parse(json)
  const setClaims = (name: string, json: string): unknown =>
    json === '[]' ? claims.delete(name) : claims.set(name, json)

  return eventStore({
    async read(selection) {
      const { isServed } = testsOf(selection, Date.now() / 1000)
      const found = shelves.find(selection, isServed, selection.filter.limit ?? Infinity)
      return { events: found.map(({ event }) => copyOf(event as NostrEvent)), evictions }
    },

    async positions(selection) {
      const { isServed, isGone } = testsOf(selection, Date.now() / 1000)
      return positionsOf(
        shelves.find(selection, isServed, Infinity),
        shelves.under([MORTAL], selection, isGone, Infinity),
      )
    },

    async claims(key) {
      return { claims: parse(claims.get(nameOf(key))), evictions }
    },

    async write(receipts, updates) {
      const updated = new Map<string, string>()
      for (const change of updates) {
        const name = nameOf(change.key)
        updated.set(name, JSON.stringify(change.update(parse(updated.get(name) ?? claims.get(name)), evictions)))
      }
      const arrivals = arrivalsOf(receipts)
      const fresh = arrivals.filter(({ id }) => !shelves.byId.has(id))
      const { kept, marks, targets } = settle(fresh, {
        addresses: addressesOf(fresh).flatMap((address) => addresses.get(address) ?? []),
        deletions: fresh
          .filter(({ id, event }) => deletions.has(id + event.pubkey))
          .map(({ id, event }) => [id, event.pubkey]),
      })

      // Nothing was changed above, and nothing can throw below.
      for (const { id, sources } of arrivals) {
        const old = shelves.byId.get(id)
        if (old) shelves.put(withSources(old, sources))
      }
      for (const target of targets) {
        const old = shelves.byId.get(target[0])
        if (old && isHit(old, target)) shelves.put(tombstoneOf(old))
      }
      for (const item of kept) shelves.put(item)
      for (const mark of marks.addresses) addresses.set(mark.address, mark)
      for (const [id, pubkey] of marks.deletions) deletions.add(id + pubkey)
      for (const [name, json] of updated) setClaims(name, json)
    },

    async evict(before) {
      const left = new Shelves()
      for (const kept of shelves.byId.values()) if (kept.created_at >= before) left.put(kept)
      shelves = left
      for (const [name, json] of claims) setClaims(name, JSON.stringify(clipClaims(parse(json), before)))
      evictions = Object.freeze(afterEviction(evictions, before))
    },
  })
}
