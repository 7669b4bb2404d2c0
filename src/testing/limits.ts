import { type Filter, tagsOf } from '../protocol/filter'
import type { Behaviour } from './behaviour'
import type { Action } from './faults'
import { DEFAULT_CAP } from './page'

/** The action that a REQ's filters bring on it under this relay's rules, if any. */
export function actionFor(filters: readonly Filter[], behaviour: Behaviour): Action | undefined {
  const { cap = DEFAULT_CAP, overCap, maxValues, broadFilters, limitZero, closesIdsQueries } = behaviour
  if (maxValues && filters.some((filter) => isTooLong(filter, maxValues))) return maxValues
  const dislike = filters.map((filter) => behaviour.dislikes?.(filter)).find(Boolean)
  if (dislike) return dislike === true ? { do: 'empty-eose' } : dislike
  if (behaviour.ignoresIdsWithTags && filters.some((filter) => filter.ids && tagsOf(filter).length > 0)) {
    return { do: 'silence' }
  }
  if (overCap && 'do' in overCap && filters.some(({ limit = 0 }) => limit > cap)) return overCap
  if (broadFilters && filters.some((filter) => isBroad(filter, broadFilters.maxLimit))) return broadFilters
  if (limitZero === 'no-eose' && filters.every(({ limit }) => limit === 0)) return { do: 'stall' }
  if (closesIdsQueries && filters.every(({ ids }) => ids)) {
    return closesIdsQueries === 'after-eose'
      ? { do: 'page-then-closed', reason: '' }
      : { do: 'closed', reason: '', afterEvents: Infinity }
  }
  return undefined
}

function isTooLong(filter: Filter, max: NonNullable<Behaviour['maxValues']>): boolean {
  return (
    (['ids', 'authors', 'kinds'] as const).some((list) => (filter[list]?.length ?? 0) > (max[list] ?? Infinity)) ||
    tagsOf(filter).reduce((sum, [, values]) => sum + values.length, 0) > (max.tagValues ?? Infinity)
  )
}

function isBroad(filter: Filter, maxLimit: number): boolean {
  return !filter.ids && !filter.authors && tagsOf(filter).length === 0 && (filter.limit ?? Infinity) > maxLimit
}

/** A token bucket. It reads the clock and sets no timer. */
export class RateLimiter {
  #used = 0
  #at = 0

  /** Takes `cost` from the allowance, unless that would overdraw it. */
  allows(cost: number, { max, perMs, burst = max }: NonNullable<Behaviour['rateLimit']>): boolean {
    const now = Date.now()
    this.#used = Math.max(0, this.#used - (Math.max(0, now - this.#at) * max) / perMs)
    this.#at = now
    if (this.#used + cost > burst) return false
    this.#used += cost
    return true
  }
}
