/** What a query owes at its start. */
import { countChunks } from '../protocol/filter-size'
import { owe, piecesOf, replace } from './edits'
import { type Asked, type Habits, isLimited, type Ledger, type Part, type Plan } from './ledger'
import { trim } from './limits'
import { regionOf } from './region'
import type { Evidence } from './status'
import { syncStep } from './steps/step'

/** What an earlier reading has left to do. All else that the plan asks for counts as read. */
export interface Seed {
  /** The public key as which it was read, or ''. */
  readonly pubkey: string
  readonly evidence: Evidence
  readonly owed: readonly Part[]
  readonly skipped: readonly Part[]
}

/** The plan's filters, with nothing known of them yet. */
export function askedIn({ filters }: Plan, asOf: number, ground: Evidence = 'finish'): Asked[] {
  return filters.map((each, filter) => ({
    ...regionOf(each),
    filter,
    origin: 'history',
    limit: each.limit,
    cutoff: each.limit === 0 ? Infinity : undefined,
    asOf,
    // Every span that ends lowers this to the ground on which it ended.
    evidence: countChunks(each) > 0 ? ground : 'filter',
    isReconciled: undefined,
    found: [],
  }))
}

/** `now` is a Unix time, `habits` are what earlier queries have learned of the relay, and `nextId` the id for the first span. */
export function open(plan: Plan, now: number, seed?: Seed, habits: Habits = {}, nextId = 0): Ledger {
  const filters = askedIn(plan, now, seed?.evidence)
  const empty: Ledger = {
    plan,
    openedAt: now,
    carried: [],
    filters,
    spans: [],
    gaps: [],
    skipped: seed?.skipped ?? [],
    identity: { pubkey: seed?.pubkey, isNeeded: false, restarts: 0 },
    traits: { capacity: {}, habits },
    budget: { barren: 0, probes: {}, halvings: 0, halvingsInARow: 0, useful: 0, wasted: 0 },
    nextId,
  }
  const owed = seed?.owed ?? filters
  const carried = owed.filter((part) => !isLimited(empty, part) && filters[part.filter]?.limit !== undefined)
  const checks = filters
    .filter(({ limit, lists }) => plan.reconcile && limit === undefined && lists.search === undefined)
    .flatMap(piecesOf)
    .map((part) => ({ ...part, step: syncStep('check') }))
  return trim(replace(owe({ ...empty, carried }, owed), undefined, checks))
}
