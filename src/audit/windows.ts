import type { Filter } from '../protocol/filter'

const HOUR = 3600
const DAY = 24 * HOUR
const AGES = [HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY, 3 * 365 * DAY]
/** For a range with a start, which may be too short for any of the ages. */
const FRACTIONS = [1 / 2, 7 / 8]

/**
 * The filter, ending at a few earlier times. Some relays hide events after applying the limit, so that a run of
 * hidden events gives an empty page. A window that ends before the run shows what lies behind it.
 */
export function olderWindows(filter: Filter, now: number): Filter[] {
  const { since = 0, until = now } = filter
  const top = Math.min(until, now)
  const ages = [...AGES, ...(since > 0 ? FRACTIONS.map((part) => Math.ceil((top - since) * part)) : [])]
  return [...new Set(ages)]
    .filter((age) => age > 0 && top - age >= Math.max(since, 1))
    .map((age) => ({ ...filter, until: top - age }))
}
