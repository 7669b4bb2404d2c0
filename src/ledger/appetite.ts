import type { Quota } from '../query/delivery/quota'
import type { Span } from './ledger'
import { DEFAULT_LIMIT, limitFor, MODEST_LIMIT } from './request'

/** No REQ is sent while this many of a relay's events wait for their signature check. */
export const MAX_BACKLOG = 4000

/** How much history the subscriber wants. */
export interface Window {
  /** Events asked for and not yet delivered. */
  readonly size: number
  /** Enough events newer than this second are in hand. */
  readonly cutoff: number
}

/** What decides whether a span is worth a REQ just now, and how large a one. */
export interface Appetite extends Window {
  readonly quota: Quota | undefined
  readonly backlog: number
}

export function isWanted(span: Span, { size, cutoff, quota, backlog }: Appetite): boolean {
  if (backlog >= MAX_BACKLOG) return false
  if (span.arrivals === 'live') return true
  // Events that are still being verified may be all that was needed.
  const needed = Math.min(size, quota?.shortfall ?? Infinity)
  if (backlog > 0 && backlog >= needed) return false
  return size > 0 && span.until >= cutoff && (quota?.needs(span.until) ?? true)
}

/** Whether so much of the span is wanted that several pages may be fetched at once. */
export function isWantedInBulk(span: Span, appetite: Appetite): boolean {
  return !appetite.quota && appetite.size > MAX_BACKLOG && isWanted(span, appetite)
}

export function pageSizeFor(span: Span, { size, quota }: Appetite): number {
  // Any id may be the newest, so all are needed whatever is wanted.
  if (span.lists.ids) return DEFAULT_LIMIT
  const forDemand = size < MODEST_LIMIT && span.arrivals !== 'live' ? MODEST_LIMIT : DEFAULT_LIMIT
  return Math.min(forDemand, quota ? limitFor(span.lists, quota.limit) : Infinity)
}
