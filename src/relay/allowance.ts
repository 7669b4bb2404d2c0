import { type LimitAdvice, MODEST_LIMIT } from '../ledger/request'
import type { RelayInfo } from '../protocol/info'
import { backoffMs } from './time'

const GUESSED_SUBSCRIPTIONS = 8
const ALWAYS_ACCEPTED_BYTES = 4096
/** A subscription limit learned from refusals is tested again after this many timeouts. */
const MEMORY_TIMEOUTS = 30

/** How much a relay lets us ask, from NIP-11 and from its refusals. */
export class Allowance {
  /** No request may be sent before this time, in milliseconds. */
  resumeAt = 0
  readonly #timeoutMs: number
  readonly #info: () => RelayInfo | null | undefined
  #acceptedLimit = Infinity
  #acceptedBytes = Infinity
  #subscriptions = Infinity
  #subscriptionsUntil = 0
  #openAtLastSend = 0
  #spacingMs = 0

  constructor(timeoutMs: number, info: () => RelayInfo | null | undefined) {
    this.#timeoutMs = timeoutMs
    this.#info = info
  }

  get limits(): LimitAdvice {
    return { stated: this.#info()?.limitation?.max_limit ?? Infinity, accepted: this.#acceptedLimit }
  }

  get maxBytes(): number {
    return Math.min(this.#acceptedBytes, this.#info()?.limitation?.max_message_length ?? Infinity)
  }

  /** How many subscriptions may be open. A mere guess gives way to live ones, which could otherwise never open. */
  subscriptions(live: number): number {
    const learned = Date.now() < this.#subscriptionsUntil ? this.#subscriptions : Infinity
    return Math.min(learned, this.#info()?.limitation?.max_subscriptions ?? Math.max(GUESSED_SUBSCRIPTIONS, live + 2))
  }

  sent(open: number): void {
    this.#openAtLastSend = open
    if (this.#spacingMs > 0) this.pause(this.#spacingMs)
  }

  answered(): void {
    this.#spacingMs = this.#spacingMs > this.#timeoutMs / 200 ? this.#spacingMs * 0.7 : 0
  }

  pause(ms: number): void {
    this.resumeAt = Math.max(this.resumeAt, Date.now() + ms)
  }

  /** After a rate limit, requests are spaced out, and close up again as they succeed. */
  slowDown(strikes: number): void {
    this.#spacingMs = Math.min(
      Math.max(this.#spacingMs * 2, backoffMs(this.#timeoutMs, strikes) / 4),
      this.#timeoutMs / 2,
    )
  }

  /** Each refusal stands for one subscription too many, which also works for NOTICEs that name none. */
  refusedSubscription(): void {
    this.#subscriptions = Math.max(1, Math.min(this.subscriptions(Infinity), this.#openAtLastSend) - 1)
    this.#subscriptionsUntil = Date.now() + this.#timeoutMs * MEMORY_TIMEOUTS
  }

  refusedSize(bytes: number): void {
    if (bytes > ALWAYS_ACCEPTED_BYTES) this.#acceptedBytes = Math.min(this.#acceptedBytes, bytes * 0.75)
  }

  /** Returns false if no lower limit is left to try. */
  refusedLimit(limit: number): boolean {
    if (limit <= 1) {
      // The limit was not the trouble, and later queries must not be left with pages of one event.
      if (limit === 1) this.#acceptedLimit = Infinity
      return false
    }
    const { stated } = this.limits
    const lower = stated < limit ? stated : Math.max(limit >> 1, limit > MODEST_LIMIT ? MODEST_LIMIT : 1)
    this.#acceptedLimit = Math.min(this.#acceptedLimit, lower)
    return true
  }
}
