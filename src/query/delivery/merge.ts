import type { NostrEvent } from '../../protocol/event'
import type { QueryOptions } from '../types'
import { Outlet } from './outlet'
import { SeenIds } from './seen'
import { Signatures } from './signatures'

/** Where the relays of a query meet: each event is verified once, and goes to the outlet once. */
export class Merge {
  readonly #seen = new SeenIds()
  readonly signatures = new Signatures(this.#seen)
  readonly outlet: Outlet
  /** Asks for the subscriber to be told whatever is new. */
  readonly wake: () => void
  readonly #wantsCopies: boolean | undefined

  constructor(options: QueryOptions, wake: () => void) {
    this.outlet = new Outlet(options, wake)
    this.wake = wake
    this.#wantsCopies = options.seen
  }

  /** Takes a valid event. False if this relay has sent it before. */
  accept(relay: string, event: NostrEvent, live: boolean, isVerified: boolean): boolean {
    const sighting = this.#seen.note(event, relay, isVerified, live)
    if (isVerified) this.signatures.delivered(event.id)
    const isCopy = sighting === 'copy'
    if (sighting === 'new' || (isCopy && this.#wantsCopies)) this.outlet.add({ relay, event, live, isCopy })
    return sighting !== 'repeat'
  }

  close(): void {
    this.signatures.isOver = true
    this.outlet.stopWaiting()
  }
}
