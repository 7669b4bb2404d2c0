import type { Demand } from '../../ledger/next'
import type { Timer } from '../../relay/time'
import type { QueryOptions } from '../types'
import { type Arrival, MergeBuffer } from './buffer'

/** In an ordered query, a relay pauses once this many newer events are waiting for another. */
export const MAX_WAITING = 10_000

/** A relay, as far as order goes: the newest second from which it can still bring history, or -1. */
export interface Source {
  readonly frontier: number
}

/** Decides when a verified event may go out: at once, or in its turn and when it has been asked for. */
export class Outlet {
  /** Events asked for and not yet delivered. */
  credit: number
  readonly #options: QueryOptions
  readonly #wake: () => void
  readonly #buffer = new MergeBuffer()
  /** Relays that the ordered merge goes on without, until they have caught up. */
  readonly #stragglers = new Set<Source>()
  readonly #ready: Arrival[] = []
  #patienceTimer: Timer
  #hasLostPatience = false

  /** `wake` asks for another `release`. */
  constructor(options: QueryOptions, wake: () => void) {
    this.credit = options.demand ? 0 : Infinity
    this.#options = options
    this.#wake = wake
  }

  /** How much history the subscriber wants. */
  get wanted(): Pick<Demand, 'size' | 'cutoff'> {
    return { size: this.credit, cutoff: this.#buffer.timeAt(Math.min(this.credit, MAX_WAITING) - 1) }
  }

  /** Every event newer than this second has gone out. */
  get waitingAt(): number {
    return this.#ready.length > 0 ? Infinity : this.#buffer.timeAt(0)
  }

  add(arrival: Arrival): void {
    const { ordered, demand } = this.#options
    // A live copy may be of an event that still waits, and must not overtake it.
    if ((ordered || demand) && (!arrival.live || arrival.isCopy)) this.#buffer.add(arrival)
    else this.#ready.push(arrival)
  }

  /** Gives `emit` all that may go out, until it returns false for an arrival that it did not take. */
  release(sources: readonly Source[], emit: (arrival: Arrival, isLate?: boolean) => boolean): void {
    const buffer = this.#buffer
    const { ordered } = this.#options
    // The subscriber can add to the list meanwhile, by dropping a relay that holds events back for a limit.
    let taken = 0
    for (const arrival of this.#ready) {
      if (!emit(arrival)) break
      taken++
    }
    this.#ready.splice(0, taken)

    const before = buffer.last
    const frontier = ordered ? this.#frontier(sources) : -1
    for (let next = buffer.peek(frontier); next && (next.isCopy || this.credit > 0); next = buffer.peek(frontier)) {
      if (!emit(next, ordered && buffer.isLate(next))) return
      if (!next.isCopy) this.credit--
      buffer.take(next)
    }
    if (buffer.last !== before) this.stopWaiting()
    if (ordered) this.#watchPatience(sources)
  }

  stopWaiting(): void {
    clearTimeout(this.#patienceTimer)
    this.#patienceTimer = undefined
  }

  #frontier(sources: readonly Source[]): number {
    const buffer = this.#buffer
    let frontier = -1
    for (const source of sources) {
      const own = source.frontier
      if (this.#hasLostPatience && own >= buffer.timeAt(0)) this.#stragglers.add(source)
      else if (own < (buffer.last?.created_at ?? 0)) this.#stragglers.delete(source)
      if (!this.#stragglers.has(source)) frontier = Math.max(frontier, own)
    }
    this.#hasLostPatience = false
    return frontier
  }

  /** The clock runs while an event is wanted and in hand, and some relays but not all could still bring a newer one. */
  #watchPatience(sources: readonly Source[]): void {
    const { patienceMs } = this.#options
    const head = this.#buffer.timeAt(0)
    const isHeldUp = head >= 0 && this.credit > 0 && sources.some(({ frontier }) => frontier < head)
    if (!patienceMs || !isHeldUp) return this.stopWaiting()
    this.#patienceTimer ??= setTimeout(() => {
      this.#hasLostPatience = true
      this.stopWaiting()
      this.#wake()
    }, patienceMs)
  }
}
