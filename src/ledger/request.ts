/** The REQ for a span. */
import { type Filter, listsOf } from '../protocol/filter'
import { ASSUMED_CAP } from './capacity'
import type { Ledger, Span } from './ledger'
import { type Bounds, boundsAround } from './steps/bounds'
import { idsLists } from './steps/ids'
import { orderTestBounds } from './steps/order-test'
import { pageBounds } from './steps/page'
import { pastBounds } from './steps/past'
import { probesFor, tieBounds } from './steps/tie'

export const DEFAULT_LIMIT = 500
/** Below this, khatru on LMDB leaves holes in a page with many authors. Above it, chorus refuses broad filters. */
export const MODEST_LIMIT = 100

export interface LimitAdvice {
  /** From NIP-11. Only advice, so a crowded second may ask for more. */
  readonly stated: number
  /** From refusals. */
  readonly accepted: number
}

/** The smallest limit that is safe to page these lists with. */
export function smallestLimit(lists: Filter): number {
  return listsOf(lists).some(([, values]) => values.length > 1) ? MODEST_LIMIT : ASSUMED_CAP
}

/** A page size for a caller who needs `wanted` events, with a few to spare for the second that stays unsettled. */
export function limitFor(lists: Filter, wanted: number): number {
  return Math.min(DEFAULT_LIMIT, Math.max(wanted + 10, smallestLimit(lists)))
}

/** Only the size of its page matters: its events are not wanted, and it is not worth a sign-in. */
export function isProbe({ step }: Span): boolean {
  return step.type === 'tie' && step.way === 'probe'
}

/** The lists to ask with, which can match more than the span's own. */
export function listsFor(span: Span, omitted: readonly string[]): Filter {
  const { step } = span
  const lists = step.type === 'ids' ? idsLists({ ...span, step }) : span.lists
  return Object.fromEntries(Object.entries(lists).filter(([field]) => !omitted.includes(field))) as Filter
}

function boundsFor(ledger: Ledger, span: Span): Bounds {
  const { step } = span
  switch (step.type) {
    case 'page':
      return pageBounds(ledger, { ...span, step })
    case 'past':
      return pastBounds(ledger, { ...span, step })
    case 'tie':
      return tieBounds(ledger, { ...span, step })
    case 'order-test':
      return orderTestBounds(ledger, span)
    case 'ids':
      return boundsAround(ledger, span, step.misses)
    default:
      return boundsAround(ledger, span)
  }
}

/** The filter to send for a span. `usual` is the page size that the query would like. */
export function requestFor(ledger: Ledger, span: Span, advice: LimitAdvice, usual: number): Filter & { limit: number } {
  const ceiling = span.step.type === 'tie' ? Infinity : Math.max(advice.stated, ASSUMED_CAP)
  const limit = Math.min(span.limit ?? usual, ceiling, advice.accepted)
  if (isProbe(span)) return { ...probesFor(span.lists)[ledger.budget.probes[limit] ?? 0], limit }
  const { since, until } = boundsFor(ledger, span)
  return { ...span.lists, ...(since > 0 && { since }), ...(until < Infinity && { until }), limit }
}
