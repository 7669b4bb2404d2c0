import type { NostrEvent } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { Quota } from '../query/delivery/quota'
import type { Cutoffs } from './checkpoint'
import { frontier, type Ledger, type Range, toFilter } from './ledger'
import { isLimited, type Plan, rangeOfPart } from './plan'
import { type Evidence, weakest } from './status'

/** The ways in which valid events, and not pages, end a filter early: its `limit` is reached, or its `ids` are found. */
export class Goals {
  readonly #plan: Plan
  readonly #quotas: (Quota | undefined)[]
  /** The filter's index and the id, since one filter's `limit` may hold back what another must deliver. */
  readonly #found = new Set<string>()
  /** Filters that had more to give when their limit was reached. */
  readonly #cutShort = new Set<number>()
  readonly #earlierCutoffs: Cutoffs

  /** `cutoffs` are those of the run that this one resumes. */
  constructor(plan: Plan, cutoffs: Cutoffs = []) {
    this.#earlierCutoffs = cutoffs
    this.#plan = plan
    this.#quotas = plan.filters.map(({ limit, search }) =>
      limit === undefined ? undefined : new Quota(limit, search !== undefined),
    )
  }

  quotaFor(range: Range): Quota | undefined {
    return isLimited(this.#plan, range) ? this.#quotas[range.part] : undefined
  }

  /** Takes valid events, and returns those that no limit holds back. */
  offer(range: Range, events: readonly NostrEvent[]): readonly NostrEvent[] {
    if (range.lists.ids) for (const { id } of events) this.#found.add(range.part + id)
    const quota = this.quotaFor(range)
    quota?.offer(events)
    return quota ? [] : events
  }

  /** The held events that are now known to be among the newest. All of the ledger's pages must have been offered. */
  release(ledger: Ledger): NostrEvent[] {
    const spans = ledger.spans.filter((span) => !span.arrivals && !this.#isFound(span))
    return this.#quotas.flatMap(
      (quota, part) => quota?.release(frontier(spans.filter((span) => span.part === part))) ?? [],
    )
  }

  /** The ledger without what is no longer needed. */
  trim(ledger: Ledger): Ledger {
    if (this.#found.size === 0 && !this.#quotas.some((quota) => quota?.isFull)) return ledger
    const isNeeded = (range: Range & { reason?: string }): boolean => {
      if (this.#isFound(range)) return false
      const quota = this.quotaFor(range)
      const isSurplus = quota?.isFull && range.until <= quota.cutoff && range.reason !== 'auth'
      if (isSurplus) this.#cutShort.add(range.part)
      return !isSurplus
    }
    return { ...ledger, spans: ledger.spans.filter(isNeeded), gaps: ledger.gaps.filter(isNeeded) }
  }

  cutoffs(): Cutoffs {
    return this.#quotas.flatMap((quota, part): Cutoffs => {
      const hasMore = quota?.isFull && (quota.shortfall < 0 || this.#cutShort.has(part))
      if (hasMore) return [[part, quota.cutoff < Infinity ? quota.cutoff : null]]
      return this.#earlierCutoffs.filter(([index]) => index === part)
    })
  }

  /** What lies beyond the limits that were reached. */
  remaining(): Filter[] {
    return this.cutoffs().map(([part, until]) => toFilter(rangeOfPart(this.#plan, part, 0, until)))
  }

  evidence(ledger: Ledger): Evidence {
    return weakest(
      this.#plan.filters.map((lists, part) => {
        if (this.#isFound({ lists, part })) return 'filter'
        const isReconciled = ledger.reconciled[part] && !ledger.spans.some((span) => span.part === part)
        return isReconciled ? 'reconciled' : ledger.evidence[part]
      }),
    )
  }

  has(part: number, id: string): boolean {
    return this.#found.has(part + id)
  }

  #isFound({ lists, part }: Pick<Range, 'lists' | 'part'>): boolean {
    return lists.ids?.every((id) => this.has(part, id)) ?? false
  }
}
