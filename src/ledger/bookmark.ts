/** One relay's entry in a checkpoint: a ledger written down, and the seed that goes on from it. */
import { evidenceOf } from './describe'
import { type Asked, isLimited, isUnread, type Ledger, type Part, type Plan, partOf } from './ledger'
import { askedIn, type Seed } from './open'
import { arrivalsOf } from './outages'
import { byFilter, outstanding } from './read'
import { mergeRanges } from './region'
import type { Evidence } from './status'

/** Lists are not kept, so a span comes back as its whole filter over the same time. A null second means no end. */
export interface Bookmark {
  /** Unix time up to which the relay's new arrivals are accounted for. */
  readonly at: number
  /** The public key as which everything so far was read, or ''. */
  readonly readAs: string
  readonly evidence: Evidence
  /** The fingerprint of this relay's own filters, where they are narrower than the query's. */
  readonly scope: string
  /** The filter's index, `since`, `until`, and 1 where the filter's `limit` applies. */
  readonly owed: readonly (readonly [number, number, number | null, 0 | 1])[]
  /** For each filter whose `limit` left events behind: its index, and their newest second. */
  readonly cutoffs: readonly (readonly [number, number | null])[]
}

export function bookmarkOf(ledger: Ledger, scope: string): Bookmark {
  const { filters, spans, gaps, skipped, identity, openedAt } = ledger
  const parts = byFilter(outstanding(ledger, [...spans.filter(isUnread), ...gaps]))
  const owedOf = ({ filter }: Asked, limited: 0 | 1): Bookmark['owed'] =>
    mergeRanges(parts.get(filter)?.filter((part) => Number(isLimited(ledger, part)) === limited) ?? []).map(
      ({ since, until = null }) => [filter, since, until, limited],
    )
  return {
    at: filters[0]?.asOf ?? openedAt,
    readAs: identity.pubkey ?? '',
    scope,
    evidence: evidenceOf(ledger),
    owed: filters.flatMap((asked) => (parts.has(asked.filter) ? [...owedOf(asked, 0), ...owedOf(asked, 1)] : [])),
    cutoffs: skipped.map(({ filter, until }) => [filter, until < Infinity ? until : null]),
  }
}

export function seedOf(plan: Plan, { at, readAs, evidence, owed, cutoffs }: Bookmark): Seed {
  const filters = askedIn(plan, at)
  const within = (filter: number, since: number, until: number | null): Part =>
    partOf(filters[filter] as Asked, since, until ?? Infinity)
  return {
    pubkey: readAs,
    evidence,
    owed: [
      ...owed.map(
        ([filter, since, until, isLimited]): Part => ({
          ...within(filter, since, until),
          origin: isLimited ? 'history' : 'resume',
        }),
      ),
      ...filters.flatMap((asked) => arrivalsOf(asked, plan.marginSeconds, 'resume')),
    ],
    skipped: cutoffs.map(([filter, until]) => within(filter, 0, until)),
  }
}
