import type { Goals } from './goals'
import { frontier, type Ledger, type Lost, mergeRanges, toFilter, unread } from './ledger'
import { isLimited, type Plan } from './plan'
import type { Gap, Settled, Working } from './status'

/** What a walk is doing, or, if it has settled, what its live subscription has `missed`. */
type Activity = Pick<Working, 'state' | 'hints' | 'paused'> | { readonly missed: readonly Lost[] }

/** A ledger in the caller's terms. */
export function describe(
  relay: string,
  plan: Plan,
  goals: Goals,
  ledger: Ledger,
  activity: Activity,
): Working | Settled {
  const lost = 'missed' in activity ? [...ledger.gaps, ...activity.missed] : ledger.gaps
  const gaps = lost.map((gap): Gap => {
    // With the limit, trying a gap again costs no more than the query did.
    const limit = isLimited(plan, gap) && plan.filters[gap.part]?.limit
    return { relay, filter: { ...toFilter(gap), ...(limit && { limit }) }, reason: gap.reason }
  })
  if (!('missed' in activity)) {
    const spans = unread(ledger)
    const reached = frontier(spans)
    return { ...activity, ...(reached >= 0 && reached < Infinity && { reached }), pending: mergeRanges(spans), gaps }
  }
  // A crowded second is the smallest loss, so any other reason comes first.
  const main = lost.find(({ reason }) => reason !== 'tie') ?? lost[0]
  if (main) return { state: 'incomplete', reason: main.reason, detail: main.detail, gaps }
  const remaining = goals.remaining()
  return remaining.length > 0
    ? { state: 'limited', remaining }
    : { state: 'complete', evidence: goals.evidence(ledger) }
}
