/**
 * Paging several spans of one history at once. A span is split at a guess of where some pages from now will end.
 * Both halves keep the same floor, so the upper one ends on the page that crosses into the lower, with no REQ to
 * confirm it. A split therefore wastes at most one page, and splits are rationed to a quarter of the pages read.
 */
import { type PageSize, sizesFor } from './capacity'
import { type Ledger, replace, type Span } from './ledger'

export const MAX_PAGES_IN_FLIGHT = 6
const WASTE_ALLOWED = 0.25

/** Books a page that moved a cursor, and gives the span's new pace. */
export function withProgress(
  before: Ledger,
  span: Span,
  cursor: number,
  times: readonly number[],
  { frames, limit }: PageSize,
): { ledger: Ledger; pace: number | undefined } {
  const { largest } = sizesFor(before.capacity, limit)
  const share = times.filter((time) => time >= span.since).length / largest
  const hasCrossed = cursor < span.since && span.since > span.floor
  const ledger = {
    ...before,
    barren: cursor < span.until ? 0 : before.barren,
    useful: before.useful + share,
    wasted: before.wasted - (hasCrossed ? share : 0),
  }
  // A short page is the end of history as a rule, and the first page has no upper end to measure from.
  if (frames < largest * 0.9) return { ledger, pace: undefined }
  if (!span.edge) return { ledger, pace: span.pace }
  const covered = span.until - cursor
  return { ledger, pace: span.pace === undefined ? covered : span.pace * 0.75 + covered * 0.25 }
}

/** A guess that found nothing goes back to the span above it, whose overlap check will vouch for the ending. */
export function foldGuess(ledger: Ledger, guess: Span): Ledger {
  const above = ledger.spans.find(
    (span) =>
      span.since === guess.until + 1 &&
      span.lists === guess.lists &&
      span.floor === guess.floor &&
      !span.tie &&
      !span.reconcile,
  )
  if (!above) return replace(ledger, guess, { ...guess, guess: false, pace: undefined })
  return replace(replace(ledger, guess), above, { ...above, since: guess.since, bottom: above.bottom ?? above.since })
}

function pagesLeft({ since, until, bottom = since, pace, stuck, misses }: Span): number {
  return pace && !stuck && !misses ? (until - bottom) / pace : 0
}

/** Splits one span by time, or returns undefined if that would not pay. */
export function splitForSpeed(ledger: Ledger, canSplit: (span: Span) => boolean): Ledger | undefined {
  // Without hints, one page at a time would also need a last REQ, to see the end.
  const plainRequests = ledger.useful + (ledger.spans.some(({ edge }) => edge?.more) ? 0 : 1)
  if (ledger.wasted + 1 > Math.floor(plainRequests * WASTE_ALLOWED)) return undefined
  const span = ledger.spans.filter(canSplit).sort((a, b) => pagesLeft(b) - pagesLeft(a))[0]
  if (!span?.pace || pagesLeft(span) < 2) return undefined
  const pages = Math.min(Math.round(pagesLeft(span) / 2), Math.max(6, Math.round(1.5 * Math.sqrt(ledger.useful))))
  // Stopping just short of a whole number of pages lets the last of them cross.
  const at = span.until - Math.ceil((pages - 0.1) * span.pace)
  if (at < span.since) return undefined
  const { bottom: _, ...upper } = span
  return replace(
    { ...ledger, wasted: ledger.wasted + 1 },
    span,
    { ...upper, since: at + 1 },
    { ...span, until: at, edge: undefined, guess: true },
  )
}

/** A span that has run out did so down to its floor, and so answers for the guesses below it. */
export function dropGuessesBelow(ledger: Ledger, { lists, floor, since, tie }: Span): Ledger {
  if (tie || since === floor) return ledger
  const isBelow = (span: Span): boolean =>
    Boolean(span.guess) && span.lists === lists && span.floor === floor && span.until < since
  return { ...ledger, spans: ledger.spans.filter((span) => !isBelow(span)) }
}
