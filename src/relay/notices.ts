import type { Refusal } from '../protocol/refusal'
import type { Exchange } from './exchange'

/** How to fail one of the requests that were unanswered when a NOTICE of this kind came. */
export function blame(kind: Refusal, exchange: Exchange, suspects: readonly Exchange[]): 'guilty' | 'clear' | 'unsure' {
  if (kind === 'rate' || kind === 'busy') return 'guilty'
  if (kind === 'limit') {
    return suspects.some(({ attempt }) => (attempt?.limit ?? 0) > (exchange.attempt?.limit ?? 0)) ? 'clear' : 'guilty'
  }
  // It may be another's, or house rules sent on connect. It counts if it comes again when the request goes alone.
  return suspects.length === 1 && (exchange.isAlone || exchange.conversation.mode !== 'once') ? 'guilty' : 'unsure'
}

/**
 * Learns that a NOTICE of unclear wording is no error. A good page at the same time does not show that, since the
 * NOTICE may be another request's. It must have come more often than all the other requests can account for.
 */
export class Chatter {
  harmless: string | undefined
  #text: string | undefined
  #unexplained = 0
  #cameWithEvents = false

  heard(text: string): void {
    if (text !== this.#text) {
      this.#text = text
      this.#unexplained = 0
      this.#cameWithEvents = false
    }
    this.#unexplained++
  }

  /** A request that may have drawn it has ended, while `others` that may have are still open. */
  ended(hadEvents: boolean | undefined, others: number): void {
    if (hadEvents) this.#cameWithEvents = true
    else if (this.#unexplained > 0) this.#unexplained--
    if (this.#cameWithEvents && this.#unexplained > others) this.harmless = this.#text
  }
}
