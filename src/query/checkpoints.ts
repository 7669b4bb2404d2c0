import { type Bookmark, bookmarkOf, seedOf } from '../ledger/bookmark'
import { type Checkpoint, fingerprint, readCheckpoint, writeCheckpoint } from '../ledger/checkpoint'
import type { Ledger, Plan } from '../ledger/ledger'
import type { Seed } from '../ledger/open'
import type { Filter } from '../protocol/filter'

/** A checkpoint grows with the query's filters and relays. For each this many of them, it covers one more change. */
const ENTRIES_PER_CHANGE = 16

/** One query's place: where an earlier run left each relay, and where this one has come to. */
export class Checkpoints {
  readonly #fingerprint: string
  readonly #bookmarks: Map<string, Bookmark>
  readonly #scopes = new Map<string, string>()
  readonly #moved = new Map<string, Ledger>()
  #entries = 0
  #changes = 0

  /** Throws if `resume` is damaged or for other filters. */
  constructor(filters: readonly Filter[], resume: Checkpoint | string | undefined) {
    this.#fingerprint = fingerprint(filters)
    this.#bookmarks = resume == null ? new Map() : readCheckpoint(resume, this.#fingerprint)
  }

  /** Adds a relay, and gives what it has left to do. `isNarrower` says that its filters are not the query's own. */
  enrol(relay: string, plan: Plan, isNarrower: boolean): Seed | undefined {
    const scope = isNarrower ? fingerprint(plan.filters) : ''
    this.#writeDown(relay)
    if (!this.#scopes.has(relay)) this.#entries += plan.filters.length
    this.#scopes.set(relay, scope)
    const bookmark = this.#bookmarks.get(relay)
    return bookmark?.scope === scope ? seedOf(plan, bookmark) : undefined
  }

  /** All the events of this ledger have been delivered. */
  move(relay: string, ledger: Ledger): void {
    this.#moved.set(relay, ledger)
    this.#changes++
  }

  /** A checkpoint, if one is due. One always is for a query that has moved and is now at rest. */
  take(isAtRest: boolean): Checkpoint | undefined {
    if (this.#changes === 0 || (!isAtRest && this.#changes * ENTRIES_PER_CHANGE < this.#entries)) return undefined
    this.#changes = 0
    for (const relay of this.#moved.keys()) this.#writeDown(relay)
    return writeCheckpoint(this.#fingerprint, this.#bookmarks)
  }

  #writeDown(relay: string): void {
    const ledger = this.#moved.get(relay)
    if (ledger) this.#bookmarks.set(relay, bookmarkOf(ledger, this.#scopes.get(relay) ?? ''))
    this.#moved.delete(relay)
  }
}
