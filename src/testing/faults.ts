/** Something done to the answer to one REQ. Several apply in turn, each to the outcome of the one before. */
export type Action =
  /** Drops the socket with no close frame, after `afterEvents` events (default 0). */
  | { readonly do: 'cut'; readonly afterEvents?: number }
  /** Closes the socket cleanly, after `afterEvents` events (default 0). */
  | { readonly do: 'disconnect'; readonly afterEvents?: number }
  /** Sends `afterEvents` events (default all) and never an EOSE. */
  | { readonly do: 'stall'; readonly afterEvents?: number }
  /** Sends nothing. */
  | { readonly do: 'silence' }
  /** Sends `afterEvents` events (default 0), then CLOSED in place of the EOSE. */
  | { readonly do: 'closed'; readonly reason: string; readonly afterEvents?: number }
  /** Sends `afterEvents` events (default 0), an EOSE with no hint, then CLOSED. */
  | { readonly do: 'eose-then-closed'; readonly reason: string; readonly afterEvents?: number }
  /** Sends the whole answer, then CLOSED. */
  | { readonly do: 'page-then-closed'; readonly reason: string }
  /** Sends a NOTICE in place of the answer, and opens no subscription. */
  | { readonly do: 'notice'; readonly text: string }
  /** Sends a NOTICE, then the whole answer. */
  | { readonly do: 'notice-then-page'; readonly text: string }
  /** Sends a NOTICE, then an EOSE with no events and no hint. */
  | { readonly do: 'notice-then-empty-eose'; readonly text: string }
  /** Sends the whole answer, then a NOTICE, and drops the subscription without saying which. */
  | { readonly do: 'page-then-notice'; readonly text: string }
  /** Sends an EOSE with no events and no hint. */
  | { readonly do: 'empty-eose' }
  /** Adds an assortment of malformed frames after `afterEvents` events (default 0). */
  | { readonly do: 'garbage'; readonly afterEvents?: number }
  /** Adds these frames after `afterEvents` events (default 0). In text, `$id` stands for the subscription id. */
  | { readonly do: 'raw'; readonly frames: readonly (string | Uint8Array)[]; readonly afterEvents?: number }
  /** Waits before answering. */
  | { readonly do: 'delay'; readonly ms: number }
  /** Waits before each event. */
  | { readonly do: 'drip'; readonly everyMs: number }
  /** Adds events, which need not be valid or match, to the page (default at its end). */
  | { readonly do: 'inject'; readonly events: readonly unknown[]; readonly at?: 'start' | 'middle' | 'end' }
  /** Sends these events in place of the page's own. */
  | { readonly do: 'replace'; readonly events: readonly unknown[] }
  /** Sends this as the third element of the EOSE, or none if it is `undefined`. */
  | { readonly do: 'hints'; readonly hints: unknown }
  /** Sends events until the client stops it: the page over and over (default), or ever new unsigned matches. */
  | { readonly do: 'event-flood'; readonly of?: 'repeats' | 'new-events' }
  /** Sends `count` different AUTH challenges before the answer. By default they never end. */
  | { readonly do: 'challenge-flood'; readonly count?: number }

/** An action, and the REQs that it strikes. REQs are numbered from 1 across all of a relay's connections. */
export type Fault = Action & { readonly on: number | readonly number[] | 'every' | { readonly from: number } }

/** The faults that strike the REQ with this number. */
export function faultsOn(number: number, faults: readonly Fault[] = []): Fault[] {
  return faults.filter(({ on }) => {
    if (typeof on !== 'object') return on === 'every' || on === number
    return 'from' in on ? number >= on.from : on.includes(number)
  })
}
