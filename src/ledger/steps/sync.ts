/** What a NIP-77 set proves. It only ever adds events, gaps or evidence. */
import { halve } from '../../protocol/filter-size'
import { largestPage } from '../capacity'
import { giveUp, goOn, replace, settle, spanOver, withFilter, withGap } from '../edits'
import { askedOf, isUnread, type Ledger, type Lost, type Outcome, partOf, type Span } from '../ledger'
import { hasSameLists } from '../region'
import type { SyncStep } from './step'

/** What a comparison of sets came to. */
export interface Listing {
  /**
   * `whole`: the set was shown not to be cut. `doubted`: it may be cut, and it holds events that paging missed.
   * `unusable`: it may be cut, or there was none. `too-long`: the filter does not fit in a message.
   */
  readonly verdict: 'whole' | 'doubted' | 'unusable' | 'too-long'
  /** The ids that the relay listed and that have not come. */
  readonly missing: readonly string[]
}

const IDS_PER_REQUEST = 100
const NOT_SERVED = { reason: 'protocol', detail: 'the relay lists events by NIP-77 that it does not send' } as const
const CUT_SHORT = { reason: 'protocol', detail: 'paging missed events, and the NIP-77 set may be cut too' } as const

/** Owes the listed ids. Each stays in a gap until it has been found, since a relay can list what it does not serve. */
function oweIds(ledger: Ledger, span: Span, listed: readonly string[]): Ledger {
  // The caller's lists still apply, because a relay's word that an id matches them is not enough.
  const wanted = span.lists.ids && new Set(span.lists.ids)
  const ids = [...new Set(listed)].filter((id) => wanted?.has(id) ?? true)
  const length = Math.min(IDS_PER_REQUEST, largestPage(ledger.traits.capacity) || IDS_PER_REQUEST)
  const parts = Array.from({ length: Math.ceil(ids.length / length) }, (_, index) => ({
    ...partOf(span),
    lists: { ...span.lists, ids: ids.slice(index * length, (index + 1) * length) },
  }))
  const gaps = [...ledger.gaps, ...parts.map((part): Lost => ({ ...part, ...NOT_SERVED, code: 'not-served' }))]
  return replace({ ...ledger, gaps }, undefined, parts.map(spanOver))
}

/** A long list is checked in pieces. Its filter is reconciled with the last of them, unless one has failed. */
function agree(before: Ledger, span: Span): Outcome {
  const isLifted = (gap: Lost): boolean =>
    gap.code === 'set-doubted' && gap.filter === span.filter && hasSameLists(gap, span)
  const ledger = replace({ ...before, gaps: before.gaps.filter((gap) => !isLifted(gap)) }, span)
  const isLast = !ledger.spans.some((other) => other.filter === span.filter && !isUnread(other))
  const isReconciled = askedOf(ledger, span).isReconciled ?? true
  return { rule: 'set-whole', ledger: isLast ? withFilter(ledger, span, { isReconciled }) : ledger }
}

export function readListing(before: Ledger, span: Span<SyncStep>, { verdict, missing }: Listing): Outcome {
  const { step } = span
  const halves = verdict === 'too-long' && halve(span.lists)
  if (halves) return goOn('set-halve', before, span, ...halves.map((lists) => ({ ...span, lists })))

  const ledger = oweIds(before, span, missing)
  if (step.purpose === 'tie') {
    if (verdict === 'whole') return settle('set-whole', ledger, span, 'exhausted')
    const detail = `second ${span.until} may hold more events than the relay sends in a page`
    return giveUp('set-unusable', ledger, span, { reason: 'tie', detail })
  }
  if (verdict === 'whole') return agree(ledger, span)
  if (verdict !== 'doubted') return goOn('set-unusable', withFilter(ledger, span, { isReconciled: false }), span)
  // That is a gap, unless a second check lifts it: once the listed events are in, their dates show where the set ends.
  const again = { ...span, step: { ...step, isRepeat: true } }
  return goOn('set-doubted', withGap('set-doubted', ledger, span, CUT_SHORT), span, again)
}
