/**
 * The ledger: what one relay still owes one query.
 *
 * Its invariant carries the promise. Every matching event that the relay serves is either in a page that has been
 * read, or inside a span, or inside a gap. So a span may only be replaced by spans and gaps that cover whatever a
 * page did not settle, and a relay is complete exactly when neither is left.
 */
import type { Filter } from '../protocol/filter'
import { MAX_SECONDS } from '../protocol/filter-input'
import { chunk } from '../protocol/filter-size'
import type { Capacity, PageSize } from './capacity'
import { type Evidence, type Reason, type TimeRange, weakest } from './status'

/** Some of a caller's filter, over a closed range of seconds. */
export interface Range {
  /** Which of the caller's filters it belongs to. */
  readonly part: number
  /** That filter without its times and limit, perhaps with shorter lists. */
  readonly lists: Filter
  readonly since: number
  /** Infinity where there is no upper end: events can be dated in the future. */
  readonly until: number
  /** Set for what arrived after history was read: since a checkpoint, or in an outage. No `limit` applies to it. */
  readonly arrivals?: 'resumed' | 'live' | undefined
}

/** The page that showed events in a span's newest second. The next page must show that second again. */
interface Edge extends PageSize {
  /** The `until` that it was asked with. */
  readonly from: number
  readonly oldest: number
  readonly more: boolean
  readonly saidFinish: boolean
}

/** How far the attempts at one crowded second have come. */
export interface Tie {
  readonly step: 'exact' | 'probe' | 'limit'
  /** The fullest answer so far, or the one being judged. */
  readonly best?: PageSize & { readonly more: boolean }
  readonly tried: readonly number[]
}

export interface Span extends Range {
  readonly id: number
  /** The `since` to ask with. Below `since` for a parallel span, which then ends when a page crosses into the next. */
  readonly floor: number
  readonly limit?: number | undefined
  readonly edge?: Edge | undefined
  /** Pages in a row on which the edge did not come back. */
  readonly misses?: number
  /** A page held only the newest second. The next one looks past that second. */
  readonly stuck?: (PageSize & { readonly more: boolean }) | undefined
  readonly tie?: Tie | undefined
  /** For `ids`: some that have come, and whether their page said `finish`. */
  readonly lookup?: { readonly witnesses: readonly string[]; readonly saidFinish: boolean } | undefined
  /** For a test of the relay's order: how many events an earlier page showed in this span. */
  readonly expected?: number | undefined
  /** To be settled by NIP-77 and not by a page: a crowded second, or a check of what is already paged. */
  readonly reconcile?: 'tie' | 'check' | undefined
  /** Seconds of history that a page has covered lately. */
  readonly pace?: number | undefined
  /** Split off for parallel paging, and not yet known to hold anything. */
  readonly guess?: boolean
  /** A guess found nothing before this second, so it is not worth splitting below it. */
  readonly bottom?: number
}

export type Failure = { readonly reason: Reason; readonly detail: string }
export type Lost = Range & Failure

export interface Ledger {
  /** Newest first. */
  readonly spans: readonly Span[]
  readonly gaps: readonly Lost[]
  /** For each filter, the weakest ground on which a span of it ended. */
  readonly evidence: readonly Evidence[]
  /** For each filter, whether every NIP-77 check of it agreed. */
  readonly reconciled: readonly (boolean | undefined)[]
  readonly nextId: number
  /** Whether `until` includes its own second. False is only a suspicion, and merely widens requests. */
  readonly inclusive?: boolean | undefined
  /** Whether the relay fills a page with its newest matches, once that has been tested. */
  readonly isNewestFirst?: boolean
  readonly capacity: Capacity
  /** Broader filters tried, by limit. */
  readonly probes: Readonly<Record<number, number>>
  /** REQs since a page last moved a cursor. */
  readonly barren: number
  readonly contradicted?: true
  /** Pages' worth of new ground, and of ground fetched twice for the sake of parallel paging. */
  readonly useful: number
  readonly wasted: number
}

export type NewSpan = Omit<Span, 'id'> & { readonly id?: number | undefined }

/** Under strfry's 128 KiB, past which it closes the socket. */
export const DEFAULT_MAX_BYTES = 100_000

export function emptyLedger(evidence: readonly Evidence[]): Ledger {
  return {
    spans: [],
    gaps: [],
    evidence,
    reconciled: [],
    nextId: 0,
    capacity: {},
    probes: {},
    barren: 0,
    useful: 0,
    wasted: 0,
  }
}

/** What a caller's filter asks for within a time range. */
export function rangeOf(filter: Filter, part: number, from = 0, to = Infinity): Range {
  const { since = 0, until = Infinity, limit: _, ...lists } = filter
  return { part, lists, since: Math.max(since, from), until: Math.min(until, to) }
}

/** A span over the range with nothing learned yet, in as many pieces as its lists need. */
export function spansOver({ part, lists, since, until, arrivals }: Range): NewSpan[] {
  return chunk(lists, DEFAULT_MAX_BYTES).map((piece) => ({ part, lists: piece, since, until, arrivals, floor: since }))
}

/** Puts `added` in the place of `old`. The first takes over its id, so that a page in flight still finds its span. */
export function replace(ledger: Ledger, old: Span | undefined, ...added: NewSpan[]): Ledger {
  let { nextId } = ledger
  const spans = added.map((span, index) => ({ ...span, id: old && index === 0 ? old.id : nextId++ }))
  return {
    ...ledger,
    nextId,
    spans: [...ledger.spans.filter(({ id }) => id !== old?.id), ...spans]
      .filter(({ since, until }) => since <= until)
      .sort((a, b) => (a.until === b.until ? a.id - b.id : b.until - a.until)),
  }
}

export function owe(ledger: Ledger, ranges: readonly Range[]): Ledger {
  return replace(ledger, undefined, ...ranges.flatMap(spansOver))
}

/** Ends a span. Its filter's evidence is then no stronger than `ground`. */
export function settle(ledger: Ledger, span: Span, ground: Evidence): Ledger {
  const evidence = ledger.evidence.map((old, part) => (part === span.part ? weakest([old, ground]) : old))
  return { ...replace(ledger, span), evidence }
}

function lose({ part, lists, since, until, arrivals }: Range, { reason, detail }: Failure): Lost {
  return { part, lists, since, until, arrivals, reason, detail }
}

/** Records a gap, once: a live query can meet the same one in every outage. */
export function withGap(ledger: Ledger, range: Range, failure: Failure): Ledger {
  const { part, lists, since, until } = range
  const isSame = (gap: Lost): boolean =>
    gap.part === part &&
    gap.since === since &&
    gap.until === until &&
    gap.reason === failure.reason &&
    JSON.stringify(gap.lists) === JSON.stringify(lists)
  if (since > until || ledger.gaps.some(isSame)) return ledger
  return { ...ledger, gaps: [...ledger.gaps, lose(range, failure)] }
}

export function giveUp(ledger: Ledger, span: Span, failure: Failure): Ledger {
  return withGap(replace(ledger, span), span, failure)
}

/** The spans that can hold unread events. A cross-check that never runs leaves nothing missing. */
export function unread(ledger: Ledger): Span[] {
  return ledger.spans.filter((span) => span.reconcile !== 'check')
}

/** Turns all that is owed into gaps. `owed` can say that more is lost than the spans. */
export function giveUpAll(ledger: Ledger, failure: Failure, owed: readonly Range[] = unread(ledger)): Ledger {
  const reconciled = ledger.reconciled.map((agreed, part) => agreed && !ledger.spans.some((span) => span.part === part))
  return { ...ledger, spans: [], reconciled, gaps: [...ledger.gaps, ...owed.map((range) => lose(range, failure))] }
}

/** The newest second from which an event can still come, or -1. */
export function frontier(ranges: readonly Range[]): number {
  return ranges.reduce((newest, range) => Math.max(newest, range.until), -1)
}

/** The same time in as few ranges as possible, newest first. */
export function mergeRanges(ranges: readonly Pick<Range, 'since' | 'until'>[]): TimeRange[] {
  const merged: { since: number; until: number }[] = []
  for (const { since, until } of [...ranges].sort((a, b) => a.since - b.since)) {
    const last = merged.at(-1)
    if (last && since <= last.until + 1) last.until = Math.max(last.until, until)
    else merged.push({ since, until })
  }
  return merged.reverse().map(({ since, until }) => (until === Infinity ? { since } : { since, until }))
}

/** A filter that a caller can pass back. Events dated in milliseconds widen it, since such bounds are refused. */
export function toFilter({ lists, since, until }: Range): Filter {
  return { ...lists, ...(since > 0 && { since: Math.min(since, MAX_SECONDS) }), ...(until <= MAX_SECONDS && { until }) }
}
