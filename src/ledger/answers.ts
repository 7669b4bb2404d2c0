/** Hands a page to the step that asked for it, and decides what follows a request that has failed. */
import { halve } from '../protocol/filter-size'
import { piecesFor, sendsFalseFinish, tagsToOmit } from '../protocol/software'
import { ASSUMED_CAP, withPage } from './capacity'
import { giveUp, goOn, withTraits } from './edits'
import { withAuthGap } from './identity'
import type { Circumstances, FailedInput, PageInput } from './input'
import { type Failure, isUnread, type Ledger, type Lost, type Outcome, partOf, type Span } from './ledger'
import { timesInRange } from './page'
import { outstanding } from './read'
import { MODEST_LIMIT } from './request'
import { readIds } from './steps/ids'
import { readOrderTest } from './steps/order-test'
import { readPage } from './steps/page'
import { readPast } from './steps/past'
import type { Reading } from './steps/reading'
import { readSearch } from './steps/search'
import type { Step } from './steps/step'
import { readTie, skipWay } from './steps/tie'

function statedCapOf({ info }: Circumstances): number {
  return info?.limitation?.max_limit ?? Infinity
}

function toReading({ plan }: Ledger, input: PageInput): Reading {
  const { page, info, now } = input
  const more = page.hints.includes('more')
  // Without NIP-11's answer, a `finish` on a page that could be a cap is confirmed.
  const isInDoubt = plan.confirmFinish || (info === undefined && page.frames >= ASSUMED_CAP)
  return {
    page,
    now,
    answer: { frames: page.frames, limit: page.request.limit, more },
    times: timesInRange(page),
    saidFinish: page.hints.includes('finish') && !more,
    finish: sendsFalseFinish(info) ? 'ignore' : isInDoubt ? 'confirm' : 'trust',
    statedCap: statedCapOf(input),
  }
}

function readStep(ledger: Ledger, span: Span, reading: Reading): Outcome {
  const { step } = span
  switch (step.type) {
    case 'page':
      return readPage(ledger, { ...span, step }, reading)
    case 'past':
      return readPast(ledger, { ...span, step }, reading)
    case 'tie':
      return readTie(ledger, { ...span, step }, reading)
    case 'ids':
      return readIds(ledger, { ...span, step }, reading)
    case 'order-test':
      return readOrderTest(ledger, { ...span, step }, reading)
    case 'search':
      return readSearch(ledger, span, reading)
    case 'sync':
      return { ledger, rule: 'stale' }
  }
}

export function readAnswer(before: Ledger, span: Span, input: PageInput): Outcome {
  const { page, info, loweredLimit, authFailure } = input
  const pieces = piecesFor(info, span.lists)
  if (pieces.length > 1 || tagsToOmit(info, span.lists).some((field) => field in page.request)) {
    return goOn('quirk', before, span, ...pieces.map((lists) => ({ ...span, lists })))
  }
  const reading = toReading(before, input)
  const { capacity, isInclusive } = before.traits
  const learned = withTraits(before, {
    capacity: withPage(capacity, reading.answer),
    isInclusive: reading.times.includes(page.request.until ?? -1) || isInclusive,
  })
  const lowered = loweredLimit && span.step.type !== 'tie' ? { ...span, limit: loweredLimit } : span
  const { ledger, rule } = readStep(learned, lowered, reading)
  return { rule, ledger: authFailure === undefined ? ledger : withAuthGap('sign-in-failed', ledger, span, authFailure) }
}

/** The step for a span with shorter lists, which the events that the longer ones showed may not match. */
function forShorterLists(step: Step): Step {
  if (step.type === 'ids') return { ...step, misses: 0 }
  if (step.type === 'past') return { ...step, type: 'page', edge: undefined, misses: 0 }
  return 'edge' in step ? { ...step, edge: undefined, misses: 0 } : step
}

/** After a request has failed for good: another request for the same span, if one may do better, or a gap. */
export function recover(ledger: Ledger, span: Span, input: FailedInput): Outcome {
  const { step } = span
  const { refusal, limit } = input
  if (step.type === 'tie' && step.way !== 'exact') return skipWay(ledger, { ...span, step }, statedCapOf(input))
  const halves = refusal === 'size' && halve(span.lists)
  if (halves) {
    return goOn('too-large', ledger, span, ...halves.map((lists) => ({ ...span, lists, step: forShorterLists(step) })))
  }
  const mayBeTooBroad = refusal === 'refused' || refusal === 'restricted' || refusal === 'size' || refusal === 'error'
  return mayBeTooBroad && limit > MODEST_LIMIT && span.limit !== MODEST_LIMIT
    ? goOn('too-broad', ledger, span, { ...span, limit: MODEST_LIMIT })
    : giveUp('gave-up', ledger, span, input)
}

/** Turns all that is owed into gaps. */
export function abandon(ledger: Ledger, { reason, detail }: Failure, isDiscarding = false): Outcome {
  const unread = ledger.spans.filter(isUnread)
  const lost = (isDiscarding ? outstanding(ledger, unread) : unread).map(
    (part): Lost => ({ ...partOf(part), code: 'abandoned', reason, detail }),
  )
  const unfinished = new Set(ledger.spans.map(({ filter }) => filter))
  const filters = ledger.filters.map((asked) =>
    asked.isReconciled && unfinished.has(asked.filter) ? { ...asked, isReconciled: false } : asked,
  )
  return { rule: 'abandoned', ledger: { ...ledger, filters, spans: [], gaps: [...ledger.gaps, ...lost] } }
}
