import { type NostrEvent, newestFirst } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import type { ClaimKey, Receipt, Selection, Store } from '../store/store'
import { StoreModel } from './store-model'
import { ALICE, AWKWARD, adding, BOB, claimOf, eventAt, keyOf, ONE, same, TWO, times } from './store-samples'

const STEPS = 30
const SECONDS = 40
const AUTHORS = times(4, keyOf)
const KINDS = [0, 1, 1, 1, 1, 5, 7, 10_002, 20_001, 30_023, 30_023]
const TAG_NAMES = ['t', 'T', 'd', 'title']
const KEYS: ClaimKey[] = [ONE, TWO].flatMap((relay) =>
  ['', ALICE].map((identity) => ({ relay, identity, shape: 'kinds' })),
)

/** Few values of each field, so that events collide and filters match. */
class Dice {
  readonly events: NostrEvent[] = []
  #state: number
  readonly #words: string[]

  constructor(seed: number) {
    this.#state = seed
    this.#words = times(4, () => this.pick(AWKWARD))
    for (let index = 0; index < 150; index++) this.events.push(this.#event(index))
  }

  below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((this.#state / 2 ** 32) * limit)
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)] as Item
  }

  some<Item>(items: readonly Item[], most: number): Item[] {
    return times(this.below(20) === 0 ? 0 : 1 + this.below(most), () => this.pick(items))
  }

  receipt(): Receipt {
    const [relay, identity] = [this.pick([ONE, ONE, TWO, undefined]), this.pick(['', '', '', ALICE, BOB])]
    return { relay, identity, events: this.some(this.events, 20) }
  }

  selection(): Selection {
    const filter: Filter = {}
    const now = (odds: number): boolean => this.below(odds) === 0
    if (now(8)) filter.ids = this.some(this.events, 40).map(({ id }) => id)
    if (now(3)) filter.authors = this.some(AUTHORS, 3)
    if (now(3)) filter.kinds = this.some(KINDS, 4)
    for (const name of TAG_NAMES) if (now(8)) filter[`#${name}`] = this.some(this.#words, 4)
    if (now(4)) filter.since = this.below(SECONDS / 2)
    if (now(4)) filter.until = this.below(SECONDS)
    if (now(2)) filter.limit = this.below(12)
    const { id, created_at } = this.pick(this.events)
    const after = now(3) ? { id, created_at } : undefined
    const reader = this.pick([{}, { identity: '' }, { identity: ALICE }, { identity: BOB }, { ofEveryIdentity: true }])
    return { filter, relay: this.pick([ONE, TWO, undefined]), ...reader, after }
  }

  #event(index: number): NostrEvent {
    const kind = this.pick(KINDS)
    const tags = times(this.below(6), () => [this.pick(TAG_NAMES), ...this.some(this.#words, 2)])
    if (this.below(10) === 0) tags.push(['expiration', this.pick(['0', '1000', '99999999999', 'soon', ''])])
    // Any kind may name other events. Only kind 5 deletes them.
    for (const target of index > 0 && (kind === 5 || kind === 7) ? this.some(this.events, 8) : []) {
      const address = `${target.kind}:${target.pubkey}${this.pick(['', ':', `:${this.pick(this.#words)}`])}`
      tags.push(
        this.pick([
          ['e', target.id],
          ['a', address],
        ]),
      )
    }
    return eventAt(this.below(SECONDS), { kind, pubkey: this.pick(AUTHORS), tags, content: `${index}` })
  }
}

/** Gives a store and the model the same random writes and evictions, and asks both the same random questions. */
export async function compareWithModel(store: Store, seed: number): Promise<void> {
  const [dice, model] = [new Dice(seed), new StoreModel()]
  for (let step = 0; step < STEPS; step++) {
    const where = `seed ${seed}, step ${step}`
    if (dice.below(10) === 0) {
      const before = dice.below(SECONDS)
      model.evict(before)
      await store.evict(before)
    } else {
      const receipts = times(dice.below(4), () => dice.receipt())
      const since = dice.below(SECONDS)
      const updates = dice.some(KEYS, 2).map((key) => adding(claimOf(since, since + dice.below(10)), key))
      model.write(receipts, updates)
      await store.write(receipts, updates)
    }
    const { evictions } = model
    const key = dice.pick(KEYS)
    same(await store.claims(key), { claims: model.claims(key), evictions }, `${where}, claims`)
    for (const selection of times(6, () => dice.selection())) {
      const answer = await store.read(selection)
      same(answer.events, model.read(selection), `${where}, read ${JSON.stringify(selection)}`)
      same(answer.evictions, evictions, `${where}, evictions`)
    }
    const selection = dice.selection()
    const positions = [...(await store.positions(selection))].sort(newestFirst)
    same(positions, model.positions(selection), `${where}, positions ${JSON.stringify(selection)}`)
  }
}
