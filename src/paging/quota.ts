import { type NostrEvent, newestFirst } from '../protocol/event'

/**
 * A caller's `limit` on one filter and one relay: the newest n, however many pages and spans that takes.
 * An event is held until no span can bring a newer one.
 */
export class Quota {
  readonly limit: number
  readonly #isRanked: boolean
  readonly #offered = new Set<string>()
  #held: NostrEvent[] = []
  #left: number
  /** The second of the last event released. */
  cutoff = Infinity

  /** Search results are ranked, and keep the relay's order. */
  constructor(limit: number, isRanked: boolean) {
    this.limit = this.#left = limit
    this.#isRanked = isRanked
  }

  get isFull(): boolean {
    return this.#left === 0
  }

  /** How many more it takes to fill it, counting those held. */
  get shortfall(): number {
    return this.#left - this.#held.length
  }

  offer(events: readonly NostrEvent[]): void {
    for (const event of events) {
      if (!this.#offered.has(event.id)) this.#held.push(event)
      this.#offered.add(event.id)
    }
    if (!this.#isRanked) this.#held.sort(newestFirst)
  }

  /** Whether a span that ends at `until` can still hold one of the newest n. */
  needs(until: number): boolean {
    return !this.isFull && until >= (this.#held[this.#left - 1]?.created_at ?? 0)
  }

  release(frontier: number): NostrEvent[] {
    const blocked = this.#held.findIndex((event) => event.created_at <= frontier)
    const released = this.#held.splice(0, Math.min(this.#left, blocked < 0 ? Infinity : blocked))
    this.#left -= released.length
    if (!this.#isRanked) this.cutoff = released.at(-1)?.created_at ?? this.cutoff
    return released
  }
}
