import type { Ledger } from './ledger'

/** A relay's ledger as it stood after a page. It becomes true once all the events before it have been delivered. */
export interface Snapshot {
  readonly ledger: Ledger
  /** Counts changes to the ledger, to tell whether a later snapshot is on its way. */
  readonly edits: number
  /** Up to this Unix time, new arrivals are in the ledger or came live. */
  readonly at: number
  readonly readAs: string | undefined
}

/**
 * Paging runs ahead of verifying, and verifying ahead of delivery, which may wait for order or demand.
 * Only `delivered` may say that a relay is complete, or go into a checkpoint.
 */
export class Stages {
  /** All its events have been checked and handed on. */
  verified: Snapshot
  /** All its events have reached the subscriber. */
  delivered: Snapshot
  /** Between the two, each with the second of the oldest event that it vouches for. */
  readonly #between: { readonly snapshot: Snapshot; readonly oldest: number }[] = []

  constructor(start: Snapshot) {
    this.verified = this.delivered = start
  }

  verify(snapshot: Snapshot, oldest: number): void {
    this.verified = snapshot
    // Snapshots that wait for the same event would pass together, so only the last is of use.
    if (this.#between.at(-1)?.oldest === oldest) this.#between.pop()
    this.#between.push({ snapshot, oldest })
  }

  /** Every event newer than `second` has reached the subscriber. */
  deliverAbove(second: number): void {
    for (let next = this.#between[0]; next && next.oldest > second; next = this.#between[0]) {
      this.delivered = next.snapshot
      this.#between.shift()
    }
  }
}
