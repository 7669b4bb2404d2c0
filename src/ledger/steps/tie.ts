/**
 * A crowded second: one that fills a page, so that paging by time cannot get into it. The ways in are tried in
 * order: the second alone, a broader filter that shows a larger page, other limits, halves of a list, and NIP-77.
 */
import type { Filter } from '../../protocol/filter'
import { halve } from '../../protocol/filter-size'
import { hadRoom, withCut } from '../capacity'
import { goOn, settle, withBudget, withTraits } from '../edits'
import type { Ledger, Outcome, Span } from '../ledger'
import type { Bounds } from './bounds'
import { checkEdge, learnFromEdge, pageBounds, readProgress } from './page'
import type { Reading } from './reading'
import { type Answer, syncStep, type TieStep } from './step'

const MAX_LIMIT = 10_000

type Tie = Span<TieStep>

/** Broader filters, asked only to see how large a page can be. The last comes twice, for a second sample. */
export function probesFor({ kinds }: Filter): Filter[] {
  return [kinds ? { kinds } : {}, {}, {}]
}

export function tieBounds(ledger: Ledger, span: Tie): Bounds {
  const { way, edge, misses } = span.step
  const bounds = pageBounds(ledger, span)
  if (way !== 'exact') return bounds
  // Without the second before it, a relay can say `finish` of this one. An edge notices if `since` is exclusive.
  return { ...bounds, since: edge && ledger.traits.isInclusive && !misses ? span.since : span.since - 1 }
}

export function readTie(before: Ledger, span: Tie, reading: Reading): Outcome {
  const { step } = span
  const { answer, statedCap } = reading
  if (step.way === 'probe') return afterProbe(before, span, answer.limit, statedCap)
  const ledger = learnFromEdge(before, step, reading)
  const outcome = checkEdge(before, span, reading) ?? readProgress(ledger, span, reading)
  if (outcome) return outcome
  // Another limit that brings no more than the last has shown nothing, whatever else it may be able to bring.
  const best = step.best && step.best.frames >= answer.frames ? step.best : answer
  const tried = [...step.tried, answer.limit, span.limit ?? 0]
  return nextWay(ledger, { ...span, step: { ...step, way: 'limit', best, tried, misses: 0 } }, statedCap, answer)
}

/** A relay may refuse a probe or a limit. That closes one way in, and is no failure of the span. */
export function skipWay(ledger: Ledger, span: Tie, statedCap: number): Outcome {
  const { step, limit = 0 } = span
  if (step.way === 'probe') return afterProbe(ledger, span, limit, statedCap)
  return nextWay(ledger, { ...span, step: { ...step, tried: [...step.tried, limit] } }, statedCap)
}

function afterProbe(ledger: Ledger, span: Tie, limit: number, statedCap: number): Outcome {
  const { probes } = ledger.budget
  // A relay that has lowered its limit since cannot be probed at the old one.
  const asked = span.limit ?? limit
  const count = asked === limit ? (probes[asked] ?? 0) + 1 : Infinity
  return nextWay(withBudget(ledger, { probes: { ...probes, [asked]: count } }), span, statedCap)
}

function otherLimit({ frames, limit }: Answer, last: Answer, tried: readonly number[], statedCap: number): number {
  const candidates = [
    // Nearly full counts as full: some of the page may have been hidden.
    frames > limit / 2 ? Math.min(limit * 2, MAX_LIMIT) : 0,
    statedCap > frames ? Math.min(statedCap, MAX_LIMIT) : 0,
    // khatru on LMDB answers a limit above its maximum with a quarter of that maximum.
    last.frames * 4 < last.limit && last.frames * 4 > frames ? last.frames * 4 : 0,
  ]
  return candidates.find((candidate) => candidate > 0 && !tried.includes(candidate)) ?? 0
}

function nextWay(ledger: Ledger, span: Tie, statedCap: number, last?: Answer): Outcome {
  const { step } = span
  const { capacity } = ledger.traits
  const best = step.best as Answer
  if (!best.more && hadRoom(capacity, best, statedCap)) return settle('tie-whole', ledger, span, 'exhausted')

  const mayBeWhole = !best.more && best.frames < best.limit
  if (mayBeWhole && (ledger.budget.probes[best.limit] ?? 0) < probesFor(span.lists).length) {
    return goOn('tie-probe', ledger, span, { ...span, limit: best.limit, step: { ...step, way: 'probe' } })
  }
  const limit = otherLimit(best, last ?? best, step.tried, statedCap)
  if (limit) return goOn('tie-limit', ledger, span, { ...span, limit, step: { ...step, way: 'limit' } })

  const halves = halve(span.lists)
  if (!halves) return goOn('tie-sync', ledger, span, { ...span, step: syncStep('tie', best.frames) })
  const fresh: TieStep = { ...step, way: 'exact', best: undefined, edge: undefined }
  return goOn(
    'tie-halve',
    withTraits(ledger, { capacity: withCut(capacity, best) }),
    span,
    ...halves.map((lists) => ({ ...span, lists, limit: best.limit, step: fresh })),
  )
}
