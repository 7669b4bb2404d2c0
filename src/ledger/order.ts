/**
 * For a filter with authors, kinds and a tag, rust-nostr on LMDB fills a page by id and not by time. It has no
 * NIP-11 to be known by, so the order of such a page is put to the test once.
 */
import { tagsOf } from '../protocol/filter'
import { type Ledger, replace, type Span, spansOver } from './ledger'
import { type Reading, splitAt } from './reading'

function isInDoubt({ isNewestFirst }: Ledger, { lists }: Span): boolean {
  return !isNewestFirst && Boolean(lists.authors && lists.kinds && tagsOf(lists).length > 0)
}

/** A page that may have been cut off, from a relay that has failed the test, settles nothing. Halves of it may. */
export function splitUnordered(ledger: Ledger, span: Span, times: readonly number[]): Ledger | undefined {
  if (ledger.isNewestFirst !== false || !isInDoubt(ledger, span)) return undefined
  // The seconds on either side may be what fills the page, and no split can leave them out.
  if (span.since === span.until) return replace(ledger, span, { ...span, reconcile: 'tie' })
  const median = [...times].sort((a, b) => a - b)[times.length >> 1] ?? 0
  return replace(ledger, span, ...splitAt(span, Math.max(span.since, Math.min(median, span.until - 1))))
}

/** The test: the seconds that the page is about to settle are asked for again, and now leave room for more. */
export function oweOrderTest(ledger: Ledger, span: Span, cursor: number, times: readonly number[]): Ledger {
  if (!isInDoubt(ledger, span)) return ledger
  const since = Math.max(span.since, cursor + 1)
  const expected = times.filter((time) => time >= since).length
  return replace(ledger, undefined, ...spansOver({ ...span, since }).map((test) => ({ ...test, expected })))
}

export function readOrderTest(ledger: Ledger, span: Span, expected: number, { times }: Reading): Ledger {
  const count = times.filter((time) => time >= span.since).length
  const unread = { ...span, expected: undefined }
  if (count > expected) return replace({ ...ledger, isNewestFirst: false }, span, unread)
  if (count === 0 && expected > 0) return replace(ledger, span, unread)
  return replace({ ...ledger, isNewestFirst: ledger.isNewestFirst ?? true }, span)
}
