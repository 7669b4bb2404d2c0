/**
 * What a page proves.
 *
 * A relay fills a page with its newest matches, so a page settles the seconds newer than its end. Its own last second
 * may go on, and a short page proves nothing, since relays drop events after applying the limit. So a span ends only
 * on `finish`, on a page that crosses its `since`, or on a page with nothing more.
 */
import { hidesEvents, sizesFor, withCut } from '../capacity'
import { giveUp, goOn, type NewSpan, settle, withTraits } from '../edits'
import type { Ledger, Outcome, Span } from '../ledger'
import { cursorOf } from '../page'
import { foldGuess, withProgress } from '../parallel'
import { type Bounds, retryOf, untilFor } from './bounds'
import { oweOrderTest, splitUnordered } from './order-test'
import { exhaust, isFinished, isUncut, MAX_MISSES, NOT_BACK, type Reading, splitBarren, stall } from './reading'
import { type Cursor, type PageStep, pageStep, type TieStep } from './step'

/** A span that is read by time. */
type Timed = Span<PageStep | TieStep>

export function pageBounds(ledger: Ledger, { until, step }: Timed): Bounds {
  return { since: step.floor - 1, until: untilFor(ledger, until, step) }
}

export function readPage(ledger: Ledger, span: Span<PageStep>, reading: Reading): Outcome {
  return checkEdge(ledger, span, reading) ?? readOn(learnFromEdge(ledger, span.step, reading), span, reading)
}

/** Reads a page whose edge has come back, or that has none. */
export function readOn(ledger: Ledger, span: Span<PageStep>, reading: Reading): Outcome {
  return readProgress(ledger, span, reading) ?? readOneSecond(ledger, span, reading)
}

/**
 * The overlap is a check. If the edge does not come back, the bounds may be exclusive, the event may have been
 * deleted, or the relay may be answering with empty pages. Returns undefined if the page can be read.
 */
export function checkEdge(ledger: Ledger, span: Timed, { times }: Reading): Outcome | undefined {
  const { step } = span
  const retry = retryOf(step)
  const cameBack = times.includes(span.until)
  if (!step.edge || (cameBack && retry !== 'rewound')) return undefined
  if (retry !== 'none' && times.some((time) => time < span.until)) return undefined
  if (retry !== 'none' && times.length > 0 && !cameBack) {
    return stall('edge-deleted', ledger, span, { ...span, step: { ...step, edge: undefined, misses: 0 } })
  }
  const misses = step.misses + 1
  if (misses > MAX_MISSES) return giveUp('edge-lost', ledger, span, NOT_BACK)
  const suspecting = withTraits(ledger, { isInclusive: ledger.traits.isInclusive ?? false })
  return goOn('edge-missing', suspecting, span, { ...span, step: { ...step, misses } })
}

/** Events older than the last page's show that it was cut off, and that a `finish` on it was false. */
export function learnFromEdge(ledger: Ledger, { edge }: Cursor, { times }: Reading): Ledger {
  if (!edge || !times.some((time) => time < edge.oldest)) return ledger
  const { capacity, isContradicted } = ledger.traits
  return withTraits(ledger, { capacity: withCut(capacity, edge), isContradicted: isContradicted || edge.saidFinish })
}

/** Reads any page but one that holds the span's newest second and nothing older, for which it returns undefined. */
export function readProgress(ledger: Ledger, span: Timed, reading: Reading): Outcome | undefined {
  const { page } = reading
  const { step } = span
  if (isFinished(ledger, reading)) return exhaust('finish', ledger, span, reading)

  const times = reading.times.filter((time) => time <= span.until)
  const cursor = cursorOf(times, span.until)
  const hasMoved = times.length > 0 && (cursor < span.until || (step.type === 'page' && !step.edge))
  const hasRoom = isUncut(ledger, reading)
  if (hasMoved && hasRoom) return advance(ledger, span, cursor, times, reading)
  if (hasMoved) {
    return (
      splitUnordered(ledger, span, times) ??
      advance(oweOrderTest(ledger, span, cursor, times), span, cursor, times, reading)
    )
  }

  if (!hasRoom && page.times.some((time) => time > (page.request.until ?? Infinity))) {
    return giveUp('ignores-until', ledger, span, { reason: 'protocol', detail: 'the relay ignores until' })
  }
  if (times.length > 0) return undefined
  // Only the second after the span came, which shows that `until` is inclusive. Ask again without it.
  if (reading.times.length > 0 && span.until > 0) return stall('extra-second', ledger, span, span)
  if (!hasRoom) return splitBarren(ledger, span, reading)
  if (step.type === 'page' && step.isGuess) return foldGuess(ledger, { ...span, step })
  return exhaust('empty', ledger, span, reading)
}

/** Settles the seconds after the cursor. */
function advance(before: Ledger, span: Timed, cursor: number, times: readonly number[], reading: Reading): Outcome {
  const { step } = span
  const { ledger, pace } = withProgress(before, span, cursor, times, reading.answer)
  if (cursor < span.since) {
    // A span above its floor hands over to the one below it, which gives the evidence.
    return span.since === step.floor ? settle('crossed', ledger, span, 'exhausted') : goOn('crossed', ledger, span)
  }
  const edge = {
    ...reading.answer,
    from: reading.page.request.until ?? Infinity,
    oldest: times.reduce((a, b) => Math.min(a, b)),
    saidFinish: reading.saidFinish,
  }
  const bottom = step.type === 'page' ? step.bottom : undefined
  return goOn('advance', ledger, span, {
    ...span,
    until: cursor,
    step: { ...pageStep(step.floor), edge, pace, bottom },
  })
}

/** The page holds the span's newest second and nothing older. Either history ends here, or the second is crowded. */
function readOneSecond(ledger: Ledger, span: Span<PageStep>, reading: Reading): Outcome {
  const { answer } = reading
  const { capacity } = ledger.traits
  const isLoneEvent = answer.frames === 1 && !answer.more && sizesFor(capacity, answer.limit).largest > 1
  if (isLoneEvent && !hidesEvents(capacity, answer.limit)) return exhaust('last-event', ledger, span, reading)
  if (span.until > span.step.floor) {
    return goOn('look-past', ledger, span, { ...span, step: { ...span.step, type: 'past', stuck: answer, misses: 0 } })
  }
  if (isUncut(ledger, reading)) return exhaust('last-second', ledger, span, reading)
  return goOn('crowded', ledger, span, tieAt(span, span.step, answer.limit))
}

/** The newest second of a span, as a span of its own. */
export function tieAt(span: Span, { floor, edge }: Cursor, limit: number): NewSpan {
  const step: TieStep = { type: 'tie', way: 'exact', best: undefined, tried: [], floor, edge, misses: 0 }
  return { ...span, since: span.until, limit, step }
}
