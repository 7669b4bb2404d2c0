import type { Filter } from '../protocol/filter'
import type { Hint } from '../protocol/hints'

/** A page that ended properly, reduced to what the rules need. Signatures play no part: forgeries take places too. */
export interface Page {
  readonly request: Filter & { readonly limit: number }
  /** `created_at` of the events that match the request's lists, in the order of arrival. */
  readonly times: readonly number[]
  /** `created_at` of the other events. */
  readonly unwanted: readonly number[]
  /** All EVENT frames, malformed ones too. */
  readonly frames: number
  readonly hints: readonly Hint[]
}

/** What is known from outside the page. */
export interface Circumstances {
  /** `confirm` pages on and believes a `finish` that holds up. `ignore` is for software that sends it wrongly. */
  readonly finish: 'trust' | 'confirm' | 'ignore'
  /** NIP-11's `max_limit`, or Infinity. */
  readonly statedCap: number
  /** Unix seconds. Only ever used to choose where to split. */
  readonly now: number
}

/** The times that answer the request. */
export function timesInRange({ request, times, frames }: Page): number[] {
  const { since = 0, until = Infinity } = request
  // A few events from before `since` are strays. A page that is mostly such events is a relay ignoring `since`.
  const ignoresSince = times.filter((time) => time < since).length > Math.max(frames / 2, 10)
  return times.filter((time) => time <= until && (ignoresSince || time >= since))
}

/**
 * The second down to which a page has gone. It is the end of the page and not its minimum, because a backdated
 * event can arrive live in the middle of a page. One can also arrive just before the EOSE, so a last event that
 * lies further back than the page's usual step is left for the next page to find again.
 */
export function cursorOf(times: readonly number[], until: number): number {
  let descents = 0
  for (let index = 1; index < times.length; index++)
    descents += Math.sign((times[index - 1] ?? 0) - (times[index] ?? 0))
  const at = (index: number): number => times.at(descents < 0 ? -1 - index : index) ?? until
  const [first, nextToLast, last] = [at(0), at(-2), at(-1)]
  const isOutlier = times.length >= 10 && nextToLast - last > (first - nextToLast) / (times.length - 2)
  return isOutlier && nextToLast < until ? Math.max(nextToLast, last) : last
}
