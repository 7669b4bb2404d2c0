import type { Input } from '../ledger/input'
import type { Ledger, Part } from '../ledger/ledger'
import type { Demand } from '../ledger/next'
import type { NostrEvent } from '../protocol/event'
import type { Hint } from '../protocol/hints'
import type { Fault } from '../relay/fault'
import type { RequestQueue } from '../relay/queue'

/** `polling` is for a relay with no subscription to spare: it is paged for news from time to time. */
export type LiveState = 'failed' | 'opening' | 'polling' | 'open'

/** What happens in a walk that is no input to its ledger, or not yet. */
export type News =
  | { readonly type: 'sent'; readonly isLive?: boolean }
  | { readonly type: 'retrying'; readonly fault: Fault }
  /** A page has ended, and is about to be read. */
  | { readonly type: 'answered'; readonly hints: readonly Hint[]; readonly pubkey: string; readonly wasAsked: boolean }
  /** Unverified events within the part. `bytes` is their size on the wire. */
  | { readonly type: 'events'; readonly part: Part; readonly events: readonly NostrEvent[]; readonly bytes: number }
  | { readonly type: 'rejected'; readonly event?: NostrEvent }
  /** Events or a snapshot have passed verification. */
  | { readonly type: 'verified' }
  /** The relay as a whole has failed. */
  | { readonly type: 'broken'; readonly fault: Fault }
  /** The state of the live subscriptions has changed, or it is time to poll. */
  | { readonly type: 'live'; readonly state: LiveState; readonly fault?: Fault | undefined }
  /** The live subscriptions were open and working at this Unix time. */
  | { readonly type: 'heard'; readonly at: number }

export type Dispatch = (message: Input | News) => void

/** A walk, as its requests see it. They may look at anything, and change it only through `dispatch`. */
export interface Line {
  readonly queue: RequestQueue
  readonly ledger: Ledger
  readonly demand: Demand
  readonly receiver: {
    readonly backlog: number
    readonly known: readonly NostrEvent[]
    whenVerified(callback: () => void): void
  }
  readonly dispatch: Dispatch
}
