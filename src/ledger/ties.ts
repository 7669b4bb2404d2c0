/**
 * A crowded second: one that fills a page, so that paging by time cannot get into it. The ways in are tried in
 * order: the second alone, a broader filter that shows a larger page, other limits, halves of a list, and NIP-77.
 */
import { halve } from '../protocol/filter-size'
import { hadRoom, withCut } from './capacity'
import { type Ledger, type NewSpan, replace, type Span, settle, type Tie } from './ledger'
import type { Circumstances } from './page'
import { probesFor } from './request'

const MAX_LIMIT = 10_000

type Answer = NonNullable<Tie['best']>

/** The newest second of a span, as a span of its own. */
export function tieAt(span: Span, limit: number): NewSpan {
  const tie: Tie = { step: 'exact', tried: [] }
  return { ...span, since: span.until, limit, tie, stuck: undefined, misses: 0, pace: undefined }
}

/** Reads a page that again held only the crowded second. */
export function readTie(ledger: Ledger, span: Span, answer: Answer, circumstances: Circumstances): Ledger {
  const { best, tried = [] } = span.tie ?? {}
  // Another limit that brings no more than the last has shown nothing, whatever else it may be able to bring.
  const isBetter = !best || answer.frames > best.frames
  const tie: Tie = { step: 'limit', best: isBetter ? answer : best, tried: [...tried, answer.limit, span.limit ?? 0] }
  return nextStep(ledger, { ...span, tie, misses: 0 }, circumstances, answer)
}

export function readProbe(ledger: Ledger, span: Span, limit: number, circumstances: Circumstances): Ledger {
  // A relay that has lowered its limit since cannot be probed at the old one.
  const asked = span.limit ?? limit
  const probes = { ...ledger.probes, [asked]: asked === limit ? (ledger.probes[asked] ?? 0) + 1 : Infinity }
  return nextStep({ ...ledger, probes }, span, circumstances)
}

/** A relay may refuse a probe or a limit. That closes one way in, and is no failure of the span. */
export function skipStep(ledger: Ledger, span: Span, circumstances: Circumstances): Ledger | undefined {
  const { tie, limit = 0 } = span
  if (tie?.step === 'probe') return readProbe(ledger, span, limit, circumstances)
  if (tie?.step !== 'limit') return undefined
  return nextStep(ledger, { ...span, tie: { ...tie, tried: [...tie.tried, limit] } }, circumstances)
}

function otherLimit({ best, tried }: Tie, last: Answer | undefined, statedCap: number): number | undefined {
  const { frames = 0, limit = 0 } = best ?? {}
  return [
    // Nearly full counts as full: some of the page may have been hidden.
    frames > limit / 2 && Math.min(limit * 2, MAX_LIMIT),
    statedCap > frames && Math.min(statedCap, MAX_LIMIT),
    // khatru on LMDB answers a limit above its maximum with a quarter of that maximum.
    last && last.frames * 4 < last.limit && last.frames * 4 > frames && last.frames * 4,
  ].find((candidate): candidate is number => Boolean(candidate) && !tried.includes(candidate as number))
}

function nextStep(ledger: Ledger, span: Span, { statedCap }: Circumstances, last?: Answer): Ledger {
  const { tie } = span
  if (!tie?.best) return ledger
  const { best } = tie
  if (!best.more && hadRoom(ledger.capacity, best, statedCap)) return settle(ledger, span, 'exhausted')

  const limit = otherLimit(tie, last ?? best, statedCap)
  const mayBeWhole = !best.more && best.frames < best.limit
  if (mayBeWhole && (ledger.probes[best.limit] ?? 0) < probesFor(span.lists).length) {
    return replace(ledger, span, { ...span, limit: best.limit, tie: { ...tie, step: 'probe' } })
  }
  if (limit) return replace(ledger, span, { ...span, limit, tie: { ...tie, step: 'limit' } })

  const halves = halve(span.lists)
  if (!halves) return replace(ledger, span, { ...span, reconcile: 'tie' })
  const inherited: Tie = { step: 'exact', tried: tie.tried }
  return replace(
    { ...ledger, capacity: withCut(ledger.capacity, best) },
    span,
    ...halves.map((lists) => ({ ...span, lists, limit: best.limit, edge: undefined, tie: inherited })),
  )
}
