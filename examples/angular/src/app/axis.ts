import type { TimeRange } from 'rx-eose'
import type { Coverage } from './coverage'

/** The stretch of time that all the bars share. */
export interface Axis {
  readonly start: number
  readonly end: number
  readonly oldest: number | undefined
}

const HOUR = 3600
/** Nobody knows how far back history goes until it has been read, so a part of the bar stands for "and earlier". */
const EARLIER = 0.25

export function axisFor(relays: readonly Coverage[], now: number): Axis {
  const known = relays.flatMap(({ status }) => status.oldest ?? [])
  const oldest = known.length > 0 ? Math.min(...known) : undefined
  const length = Math.max(now - (oldest ?? now), HOUR)
  return { start: now - length * (1 + EARLIER), end: now, oldest }
}

/** Where a range lies on the axis, as percentages from each end. */
export function place({ since, until = Infinity }: TimeRange, { start, end }: Axis): { left: number; right: number } {
  const percent = (time: number): number => Math.min(Math.max((time - start) / (end - start), 0), 1) * 100
  // A single second must still be wide enough to see.
  const left = Math.min(percent(since), 98.5)
  return { left, right: 100 - Math.max(percent(until), left + 1.5) }
}
