/** What a probe's pages show about a relay. Each finding is `unknown` unless some page could have shown otherwise. */
import { type NostrEvent, uniqueById } from '../protocol/event'
import { type Filter, matcher } from '../protocol/filter'
import type { Hint } from '../protocol/hints'

/** One answered REQ. `events` are those that match the filter's lists, whatever their dates. */
export interface Sample {
  readonly filter: Filter & { readonly limit: number }
  readonly events: readonly NostrEvent[]
  readonly hints: readonly Hint[]
}

/** An answer, and what it rests on. */
export interface Finding<Value> {
  readonly value: Value | 'unknown'
  readonly detail: string
}

/** The data does not allow a finding. */
export function unknown(detail: string): Finding<never> {
  return { value: 'unknown', detail }
}

/** The date of a page's oldest event. */
export function oldestOf({ events }: Sample): number {
  return events.reduce((time, { created_at }) => Math.min(time, created_at), Infinity)
}

/** Every event seen, once. */
export function eventsOf(samples: readonly Sample[]): NostrEvent[] {
  return uniqueById(samples.flatMap(({ events }) => events))
}

/** Whether the relay holds a match beyond the page's end. Newer ones may be new, and bounds may be exclusive. */
export function wasCut(sample: Sample, known: readonly NostrEvent[]): boolean {
  const { since = -1, until = Infinity } = sample.filter
  const matches = matcher({ ...sample.filter, since: since + 1, until: Math.min(until - 1, oldestOf(sample)) })
  const sent = new Set(sample.events.map(({ id }) => id))
  return sample.events.length > 0 && known.some((event) => !sent.has(event.id) && matches(event))
}

/** What can be said of the cap of a relay that drops events after applying the limit. */
export interface CapRange {
  readonly atLeast: number
  readonly atMost: number
}

/**
 * Undefined unless the pages show that events are hidden. A page's size then says little, but the limit at which the
 * newest page stops growing still gives the cap away.
 */
export function capRange(largest: Sample, samples: readonly Sample[]): CapRange | undefined {
  const size = largest.events.length
  const newest = samples.filter(({ filter }) => !filter.until)
  const limits = newest.filter(({ events }) => events.length >= size).map(({ filter }) => filter.limit)
  const enough = Math.min(...limits)
  const smaller = newest.filter(({ filter }) => filter.limit < enough)
  const hidden = Math.max(0, ...smaller.map(({ filter, events }) => filter.limit - events.length))
  const most = Math.max(...samples.map(({ events }) => events.length))
  if (hidden === 0 && most === size) return undefined
  const atLeast = Math.max(most, size + hidden, ...smaller.map(({ filter }) => filter.limit + 1))
  const hasStopped = limits.some((limit) => limit > enough) && wasCut(largest, eventsOf(samples))
  return { atLeast, atMost: hasStopped && enough >= atLeast ? enough : Infinity }
}

/** The most events that the relay sends for one filter. `largest` is its largest page, at the highest limit. */
export function findCap(largest: Sample, samples: readonly Sample[], refusedLimit?: number): Finding<number> {
  const range = capRange(largest, samples)
  if (range) {
    const { atLeast, atMost } = range
    const hides = 'it hides events after applying the limit'
    if (atLeast === atMost) return { value: atMost, detail: `pages stop growing at a limit of ${atMost}; ${hides}` }
    return unknown(`${atMost < Infinity ? `from ${atLeast} to ${atMost}` : `at least ${atLeast}`}; ${hides}`)
  }
  const size = largest.events.length
  const { limit } = largest.filter
  const [shrunk] = samples
    .filter(({ filter, events }) => filter.limit > limit && !filter.until && events.length < size)
    .sort((a, b) => a.filter.limit - b.filter.limit)
  const above = shrunk
    ? `; a limit of ${shrunk.filter.limit} gets only ${shrunk.events.length}`
    : refusedLimit
      ? `; a limit of ${refusedLimit} is refused`
      : ''
  const isCut = wasCut(largest, eventsOf(samples))
  if (size < limit && isCut) return { value: size, detail: `a limit of ${limit} got ${size}, with more stored${above}` }
  if (size < limit) return unknown(`it showed only ${size} events, which fit in one page${above}`)
  const isEdge = refusedLimit === limit + 1 || shrunk?.filter.limit === limit + 1
  if (isEdge) return { value: size, detail: `a limit of ${limit} was filled${above}` }
  return unknown(`at least ${size}, since that limit was filled${above}`)
}

/** Whether any EOSE carried `finish` or `more`. */
export function findHintsSent(samples: readonly Sample[]): Finding<boolean> {
  const seen = [...new Set(samples.flatMap(({ hints }) => hints))].sort()
  return seen.includes('finish') || seen.includes('more')
    ? { value: true, detail: seen.join(', ') }
    : { value: false, detail: `no finish or more on ${samples.length} pages` }
}

/** Whether the hints agree with what other pages showed. */
export function findHintsTrue(samples: readonly Sample[]): Finding<boolean> {
  if (findHintsSent(samples).value === false) return unknown('it sends none')
  const known = eventsOf(samples)
  const cut = samples.filter((sample) => wasCut(sample, known))
  const early = cut.find(({ hints }) => hints.includes('finish'))
  if (early) {
    const { events, filter } = early
    return { value: false, detail: `finish after ${events.length} events (limit ${filter.limit}), with more stored` }
  }
  const isWhole = ({ filter, events }: Sample): boolean => filter.ids?.length === events.length
  if (samples.some((sample) => isWhole(sample) && sample.hints.includes('more')))
    return { value: false, detail: 'more after the only event that could match' }
  // The known mistake is a `finish` on a page that the store cut below the limit, so only such a page clears a relay.
  if (cut.some(({ events, filter }) => events.length < filter.limit))
    return { value: true, detail: `on ${samples.length} pages, one of them cut at the cap` }
  return unknown(`none was false on ${samples.length} pages, but no page was cut at the cap`)
}

/** From the pages that end one second before a known event, at it, and one second after it. */
export function findUntil(
  second: number,
  [before, at, after]: readonly (Sample | undefined)[],
): Finding<'inclusive' | 'exclusive' | 'ignored'> {
  const shows = (sample?: Sample): boolean => sample?.events.some(({ created_at }) => created_at === second) ?? false
  if (before?.events.some(({ created_at }) => created_at >= second))
    return { value: 'ignored', detail: 'events newer than until were sent' }
  if (before && shows(at)) return { value: 'inclusive', detail: 'as NIP-01 says' }
  if (at && !shows(at) && shows(after))
    return { value: 'exclusive', detail: 'the second of until is left out, against NIP-01' }
  return unknown('a known event did not come back')
}

/** From a page with a limit of 1 that ends at a second in which `count` events are known. */
export function findBoundary(second: number, count: number, sample: Sample | undefined): Finding<boolean> {
  if (!sample?.events.length || sample.events.some(({ created_at }) => created_at !== second))
    return unknown('a page could not be made to end inside a second')
  const sent = new Set(sample.events.map(({ id }) => id)).size
  return { value: sent >= count, detail: `a limit of 1 got ${sent} of the ${Math.max(count, sent)} events in a second` }
}
