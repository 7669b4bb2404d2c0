import { type Gap, isSettled, type Reason, type RelayStatus, type TimeRange } from 'rx-eose'

/** A stretch of time in which a relay may have notes that the feed lacks. */
export interface Hole extends TimeRange {
  readonly relay: string
  readonly reason: Reason
}

/** One relay's status, as stretches of time. */
export interface Coverage {
  readonly url: string
  readonly status: RelayStatus
  readonly pending: readonly TimeRange[]
  /** Newest first. None overlaps another. */
  readonly gaps: readonly Hole[]
  /** Nothing is pending and there is no gap. */
  readonly isWhole: boolean
}

/** History and new notes, or two sets of authors, each have a gap of their own. To a reader they are one. */
function joined(gaps: readonly Gap[]): Hole[] {
  const holes: Hole[] = []
  const ranges = gaps.map(({ relay, reason, filter }) => ({
    relay,
    reason,
    since: filter.since ?? 0,
    until: filter.until,
  }))
  for (const range of ranges.sort((a, b) => a.since - b.since)) {
    const [last] = holes
    if (!last || range.since > (last.until ?? Infinity) + 1) holes.unshift(range)
    else if ((range.until ?? Infinity) > (last.until ?? Infinity)) holes[0] = { ...last, until: range.until }
  }
  return holes
}

export function coverageOf(url: string, status: RelayStatus): Coverage {
  const gaps = joined('gaps' in status ? status.gaps : [])
  const outage = status.behindSince === undefined ? [] : [{ since: status.behindSince }]
  const pending = [...(isSettled(status) ? [] : status.pending), ...outage]
  return { url, status, pending, gaps, isWhole: isSettled(status) && pending.length === 0 && gaps.length === 0 }
}
