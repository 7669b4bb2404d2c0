import type { NostrEvent } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import type { Hint } from '../protocol/hints'

/** A sample keeps only its first tags. */
export const SAMPLE_TAGS = 20

/** A page that ended properly, reduced to what the rules need. Forgeries take places in it too. */
export interface Page {
  readonly request: Filter & { readonly limit: number }
  /** `created_at` of the events that match the request's lists, in the order of arrival. */
  readonly times: readonly number[]
  /** `created_at` of the other events. */
  readonly unwanted: readonly number[]
  /** The ids of the events that answer the request, or are at least among its `ids`. */
  readonly ids: readonly string[]
  /** `kind:pubkey` of the answers, where the request names authors and they may be asked for again. */
  readonly writers: readonly string[]
  /** For a probe, in place of all the above: its first events, without their content. */
  readonly samples: readonly NostrEvent[]
  /** All EVENT frames, malformed ones too. */
  readonly frames: number
  readonly hints: readonly Hint[]
}

/** The times that answer the request. */
export function timesInRange({ request, times, frames }: Page): number[] {
  const { since = 0, until = Infinity } = request
  // A few events from before `since` are strays. A page that is mostly such events is a relay ignoring `since`.
  const ignoresSince = times.filter((time) => time < since).length > Math.max(frames / 2, 10)
  return times.filter((time) => time <= until && (ignoresSince || time >= since))
}

/** How many events at the end of a page are looked at for being strays. */
const MAX_TRAILING_STRAYS = 10

/**
 * The second down to which a page has gone. It is the end of the page and not its minimum, because a backdated
 * event can arrive live in the middle of a page. Some can also arrive just before the EOSE, so the events after an
 * unusually long step near the end are left for the next page to find again.
 */
export function cursorOf(times: readonly number[], until: number): number {
  const descents = times.reduce((sum, time, index) => sum + Math.sign((times[index - 1] ?? time) - time), 0)
  const at = (index: number): number => times.at(descents < 0 ? -1 - index : index) ?? until
  const { length } = times
  for (let strays = length < 10 ? 0 : Math.min(length >> 2, MAX_TRAILING_STRAYS); strays > 0; strays--) {
    const kept = length - strays
    const end = at(kept - 1)
    const usualStep = (at(1) - end) / (kept - 2)
    // Asking again for one event is cheap enough to do on slight grounds.
    if (end < until && end - at(kept) > usualStep * (strays === 1 ? 1 : 10)) return Math.max(end, at(-1))
  }
  return at(-1)
}
