import { type Filter, listsOf } from '../protocol/filter'
import { ASSUMED_CAP } from './capacity'
import type { Ledger, Span } from './ledger'
import { witnessOf } from './lookup'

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

/** When the edge does not come back: first a second wider, then from where the page that showed it began. */
export function retryOfEdge(span: Span): 'none' | 'wider' | 'rewound' {
  return (['none', 'wider', 'rewound'] as const)[(span.misses ?? 0) % 3] ?? 'none'
}

/** Broader filters, asked only to see how large a page can be. The last comes twice, for a second sample. */
export function probesFor({ kinds }: Filter): Filter[] {
  return [kinds ? { kinds } : {}, {}, {}]
}

function untilFor(ledger: Ledger, span: Span): number {
  const retry = retryOfEdge(span)
  if (retry === 'rewound' && span.edge) return span.edge.from
  // Some relays take bounds as exclusive. Until that is ruled out, only an edge can test the exact second.
  const isExact = retry === 'none' && (ledger.inclusive ?? Boolean(span.edge && !span.stuck))
  // Several relays ignore `until: 0`.
  return Math.max(1, span.until - (span.stuck ? 1 : 0) + (isExact ? 0 : 1))
}

function sinceFor(ledger: Ledger, span: Span): number {
  // The second before it would fill the page with the very same events.
  if (span.expected !== undefined) return span.since
  if (span.tie?.step !== 'exact') return span.floor - 1
  // Without the second before it, a relay can say `finish` of this one. An edge notices if `since` is exclusive.
  return span.edge && ledger.inclusive && !span.misses ? span.since : span.since - 1
}

/** The lists to ask with, which can match more than the span's own. If they do not, they are the same object. */
export function listsFor(span: Span, omitted: readonly string[]): Filter {
  const witness = witnessOf(span)
  if (!witness && omitted.length === 0) return span.lists
  const lists = Object.fromEntries(Object.entries(span.lists).filter(([field]) => !omitted.includes(field))) as Filter
  return witness ? { ...lists, ids: [witness, ...(span.lists.ids ?? [])] } : lists
}

/** The filter to send for a span. `usual` is the page size that the query would like. */
export function requestFor(ledger: Ledger, span: Span, advice: LimitAdvice, usual: number): Filter & { limit: number } {
  const asked =
    span.tie && span.limit ? span.limit : Math.min(span.limit ?? usual, Math.max(advice.stated, ASSUMED_CAP))
  const limit = Math.min(asked, advice.accepted)
  if (span.tie?.step === 'probe') return { ...probesFor(span.lists)[ledger.probes[limit] ?? 0], limit }
  const since = sinceFor(ledger, span)
  const until = untilFor(ledger, span)
  return { ...span.lists, ...(since > 0 && { since }), ...(until < Infinity && { until }), limit }
}
