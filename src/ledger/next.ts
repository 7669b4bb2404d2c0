/** Which spans are worth a request just now, and how large a one. */

import { DEFAULT_LIMIT } from './capacity'
import { type FilterId, isUnread, type Ledger, type Span } from './ledger'
import { MAX_PAGES_IN_FLIGHT, worthSplitting } from './parallel'
import { limitFor, MODEST_LIMIT } from './request'

/** No REQ is sent while this many of a relay's events wait for their signature check. */
export const MAX_BACKLOG = 4000

/** How far a filter is from its `limit`. */
export interface Shortfall {
  readonly limit: number
  /** How many more events it takes. */
  readonly shortfall: number
  /** No event before this second can be among the newest. */
  readonly floor: number
}

/** How much history is wanted. */
export interface Demand {
  /** Events asked for and not yet delivered. */
  readonly size: number
  /** Enough events newer than this second are in hand. */
  readonly cutoff: number
  /** How many of the relay's events wait for their signature check. */
  readonly backlog: number
  readonly limits: ReadonlyMap<FilterId, Shortfall>
}

function limitOf({ origin, filter }: Span, { limits }: Demand): Shortfall | undefined {
  return origin === 'history' ? limits.get(filter) : undefined
}

function isWanted(span: Span, demand: Demand): boolean {
  const { size, cutoff, backlog } = demand
  if (backlog >= MAX_BACKLOG) return false
  if (span.origin === 'outage') return true
  const { shortfall = Infinity, floor = 0 } = limitOf(span, demand) ?? {}
  // Events that are still being verified may be all that was needed.
  if (backlog > 0 && backlog >= Math.min(size, shortfall)) return false
  return size > 0 && span.until >= Math.max(cutoff, floor)
}

/** The spans to ask for now, newest first. `inFlight` holds the ids of those that have been asked for. */
export function next(ledger: Ledger, demand: Demand, inFlight: Pick<ReadonlySet<number>, 'has' | 'size'>): Span[] {
  // A cross-check needs all the events that paging will bring.
  const mayCheck = demand.backlog === 0 && !ledger.spans.some(isUnread)
  const chosen: Span[] = []
  for (const span of ledger.spans) {
    if (inFlight.size + chosen.length >= MAX_PAGES_IN_FLIGHT) break
    if (!inFlight.has(span.id) && (isUnread(span) ? isWanted(span, demand) : mayCheck)) chosen.push(span)
  }
  return chosen
}

/** The span to split, if a request can be spared and so much is wanted that several pages may be fetched at once. */
export function nextSplit(ledger: Ledger, demand: Demand, inFlight: number): Span | undefined {
  if (inFlight >= MAX_PAGES_IN_FLIGHT || demand.size <= MAX_BACKLOG) return undefined
  return worthSplitting(ledger, (span) => !limitOf(span, demand) && isWanted(span, demand))
}

export function pageSizeFor(span: Span, demand: Demand): number {
  // Any id may be the newest, so all are needed whatever is wanted.
  if (span.lists.ids) return DEFAULT_LIMIT
  const forDemand = demand.size < MODEST_LIMIT && span.origin !== 'outage' ? MODEST_LIMIT : DEFAULT_LIMIT
  const limited = limitOf(span, demand)
  return Math.min(forDemand, limited ? limitFor(span.lists, limited.limit) : Infinity)
}
