/** What a query owes at its start, after a checkpoint and after an outage, and what it would owe if it stopped. */
import type { Filter } from '../protocol/filter'
import type { Bookmark } from './checkpoint'
import {
  emptyLedger,
  type Ledger,
  mergeRanges,
  owe,
  type Range,
  rangeOf,
  replace,
  spansOver,
  unread,
  withGap,
} from './ledger'

export const DEFAULT_MARGIN_SECONDS = 600
const GIFT_WRAP = 1059
/** NIP-17 dates gift wraps up to two days back. */
const GIFT_WRAP_SECONDS = 2 * 86_400

/** A query, as one relay is to answer it. */
export interface Plan {
  readonly filters: readonly Filter[]
  readonly marginSeconds: number
  readonly live?: boolean
  readonly reconcile?: boolean
  readonly confirmFinish?: boolean
}

/** What one of the plan's filters asks for within a time range. A null `until` is a checkpoint's way to say no end. */
export function rangeOfPart({ filters }: Plan, part: number, since = 0, until: number | null = null): Range {
  return rangeOf(filters[part] ?? {}, part, since, until ?? Infinity)
}

/** What a sign-in would have shown can lie anywhere in a filter, also where pages have settled. */
export function withAuthGap(ledger: Ledger, plan: Plan, part: number, detail: string): Ledger {
  return withGap(ledger, rangeOfPart(plan, part), { reason: 'auth', detail })
}

/** Where to look for events that reached a relay after `at`. */
export function arrivalsSince({ filters, marginSeconds }: Plan, at: number, arrivals: Range['arrivals']): Range[] {
  return filters
    .map((filter, part) => {
      const margin = marginSeconds + ((filter.kinds?.includes(GIFT_WRAP) ?? true) ? GIFT_WRAP_SECONDS : 0)
      return { ...rangeOf(filter, part, at - margin), arrivals }
    })
    .filter(({ since, until }) => since <= until)
}

/** `nextId` carries on from an earlier ledger, whose pages may still be in flight. */
export function openLedger(plan: Plan, bookmark?: Bookmark, nextId = 0): Ledger {
  const { filters } = plan
  const whole = filters.map((filter, part) => rangeOf(filter, part))
  const owed = bookmark?.owed.map(
    ([part, since, until, isLimited]): Range => ({
      ...rangeOfPart(plan, part, since, until),
      arrivals: isLimited ? undefined : 'resumed',
    }),
  )
  const ranges = bookmark && owed ? [...owed, ...arrivalsSince(plan, bookmark.at, 'resumed')] : whole
  // Every span that ends lowers this to the ground on which it ended.
  const ground = bookmark?.evidence ?? 'finish'
  const evidence = whole.map((range) => (spansOver(range).length > 0 ? ground : 'filter'))
  const checked = whole.filter(
    ({ part, lists }) => plan.reconcile && filters[part]?.limit === undefined && lists.search === undefined,
  )
  const checks = checked.flatMap(spansOver).map((span) => ({ ...span, reconcile: 'check' as const }))
  return replace(owe({ ...emptyLedger(evidence), nextId }, ranges), undefined, ...checks)
}

/** After an outage: owes all that may have arrived since `at`, and tries again the gaps that an outage can cause. */
export function catchUp(ledger: Ledger, plan: Plan, at: number): Ledger {
  const reopened = ledger.gaps.filter(({ reason }) => ['timeout', 'unreachable', 'refused'].includes(reason))
  const outages = [...arrivalsSince(plan, at, 'live'), ...reopened.filter(({ arrivals }) => arrivals === 'live')]
  const merged = plan.filters.flatMap((filter, part) =>
    mergeRanges(outages.filter((range) => range.part === part)).map(
      ({ since, until }): Range => ({ ...rangeOf(filter, part, since, until), arrivals: 'live' }),
    ),
  )
  const gaps = ledger.gaps.filter((gap) => !reopened.includes(gap))
  return owe({ ...ledger, gaps, reconciled: ledger.reconciled.map(() => false) }, [
    ...merged,
    ...reopened.filter(({ arrivals }) => arrivals !== 'live'),
  ])
}

export function isLimited({ filters }: Plan, { part, arrivals }: Range): boolean {
  return !arrivals && filters[part]?.limit !== undefined
}

/** All that is not yet delivered. An unfinished `limit` is owed whole, since it holds events back from settled spans. */
export function outstanding(plan: Plan, ranges: readonly Range[]): Range[] {
  const unfinished = new Set(ranges.filter((range) => isLimited(plan, range)).map(({ part }) => part))
  const whole = plan.filters.map((filter, part) => rangeOf(filter, part)).filter(({ part }) => unfinished.has(part))
  return [...whole, ...ranges.filter((range) => !isLimited(plan, range))]
}

export function owedBy(plan: Plan, ledger: Ledger): Bookmark['owed'] {
  const ranges = outstanding(plan, [...unread(ledger), ...ledger.gaps])
  return plan.filters.flatMap((_, part) =>
    ([0, 1] as const).flatMap((limited) =>
      mergeRanges(ranges.filter((range) => range.part === part && Number(isLimited(plan, range)) === limited)).map(
        ({ since, until }) => [part, since, until ?? null, limited] as const,
      ),
    ),
  )
}
