/**
 * For a filter with authors, kinds and a tag, rust-nostr on LMDB fills a page by id and not by time. It has no
 * NIP-11 to be known by, so the order of such a page is put to the test once.
 */
import { tagsOf } from '../../protocol/filter'
import { goOn, replace, spanOver, withTraits } from '../edits'
import { type Ledger, type Outcome, partOf, type Span } from '../ledger'
import { type Bounds, untilFor } from './bounds'
import { type Reading, splitAt } from './reading'
import { type OrderTestStep, syncStep } from './step'

function isInDoubt({ traits }: Ledger, { lists }: Span): boolean {
  return !traits.isNewestFirst && Boolean(lists.authors && lists.kinds && tagsOf(lists).length > 0)
}

/** A page that may have been cut off, from a relay that has failed the test, settles nothing. Halves of it may. */
export function splitUnordered(ledger: Ledger, span: Span, times: readonly number[]): Outcome | undefined {
  if (ledger.traits.isNewestFirst !== false || !isInDoubt(ledger, span)) return undefined
  // The seconds on either side may be what fills the page, and no split can leave them out.
  if (span.since === span.until) {
    const atLeast = span.step.type === 'tie' ? span.step.best?.frames : undefined
    return goOn('tie-sync', ledger, span, { ...span, step: syncStep('tie', atLeast ?? 1) })
  }
  const median = [...times].sort((a, b) => a - b)[times.length >> 1] ?? 0
  return goOn('unordered', ledger, span, ...splitAt(span, Math.max(span.since, Math.min(median, span.until - 1))))
}

/** The test: the seconds that the page is about to settle are asked for again, and now leave room for more. */
export function oweOrderTest(ledger: Ledger, span: Span, cursor: number, times: readonly number[]): Ledger {
  if (!isInDoubt(ledger, span)) return ledger
  const settled = partOf(span, cursor + 1)
  const expected = times.filter((time) => time >= settled.since).length
  return replace(ledger, undefined, [{ ...settled, step: { type: 'order-test', expected } }])
}

/** The second before the span would fill the page with the very same events. */
export function orderTestBounds(ledger: Ledger, { since, until }: Span): Bounds {
  return { since, until: untilFor(ledger, until) }
}

export function readOrderTest(ledger: Ledger, span: Span<OrderTestStep>, { times }: Reading): Outcome {
  const { expected } = span.step
  const count = times.filter((time) => time >= span.since).length
  const unread = { ...spanOver(span), limit: span.limit }
  if (count > expected) return goOn('order-broken', withTraits(ledger, { isNewestFirst: false }), span, unread)
  if (count === 0 && expected > 0) return goOn('order-untested', ledger, span, unread)
  return goOn('order-held', withTraits(ledger, { isNewestFirst: ledger.traits.isNewestFirst ?? true }), span)
}
