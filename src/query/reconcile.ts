/**
 * NIP-77, as the last way into a crowded second and as a cross-check of what was paged. It only ever adds events,
 * gaps or evidence. This module is loaded when it is first needed.
 *
 * khatru can cut a set to its newest events in silence, so a set is evidence only once it is shown to be whole.
 */
import { ASSUMED_CAP, largestPage } from '../ledger/capacity'
import { type Ledger, replace, type Span, settle, toFilter, withGap } from '../ledger/ledger'
import { DEFAULT_MARGIN_SECONDS } from '../ledger/plan'
import { isEphemeral, type NostrEvent, type Position, uniqueById } from '../protocol/event'
import { type Filter, matcher } from '../protocol/filter'
import { halve } from '../protocol/filter-size'
import { compareSets, type Difference, fitsInMessage } from '../relay/negentropy'
import type { RequestQueue } from '../relay/queue'
import { nowInSeconds } from '../relay/time'

type Edit = (ledger: Ledger, span: Span) => Ledger
type Compare = (filter: Filter, ours: readonly Position[], enough?: number) => Promise<Difference | undefined>

/** A span whose set the relay has listed. */
interface Listing extends Difference {
  readonly compare: Compare
  readonly ledger: Ledger
  readonly span: Span
  readonly ours: readonly Position[]
}

const IDS_PER_REQUEST = 100
const NOT_SERVED = { reason: 'protocol', detail: 'the relay lists events by NIP-77 that it does not send' } as const
const CUT_SHORT = { reason: 'protocol', detail: 'paging missed events, and the NIP-77 set may be cut too' } as const

/** Owes the listed ids. Each stays in a gap until it has been found, since a relay can list what it does not serve. */
function oweIds(ledger: Ledger, { part, lists, since, until, arrivals }: Span, listed: readonly string[]): Ledger {
  // The caller's lists still apply, because a relay's word that an id matches them is not enough.
  const wanted = lists.ids && new Set(lists.ids)
  const ids = [...new Set(listed)].filter((id) => wanted?.has(id) ?? true)
  const length = Math.min(IDS_PER_REQUEST, largestPage(ledger.capacity) || IDS_PER_REQUEST)
  const ranges = Array.from({ length: Math.ceil(ids.length / length) }, (_, index) => ({
    part,
    since,
    until,
    arrivals,
    lists: { ...lists, ids: ids.slice(index * length, (index + 1) * length) },
  }))
  const gaps = [...ledger.gaps, ...ranges.map((range) => ({ ...range, ...NOT_SERVED }))]
  return replace({ ...ledger, gaps }, undefined, ...ranges.map((range) => ({ ...range, floor: since })))
}

/** Compares the part of the span up to a second. */
function compareUntil({ compare, span, ours }: Listing, second: number): Promise<Difference | undefined> {
  const until = Math.max(1, Math.min(second, span.until))
  return compare(
    toFilter({ ...span, until }),
    ours.filter(({ created_at }) => created_at <= until),
  )
}

/** Whether a broader filter gives a larger set for the same `limit`, or else whether it gives the very same set. */
async function compareBroader(listing: Listing): Promise<'larger' | 'same' | undefined> {
  const { compare, span, ours, missing, size } = listing
  const limit = size + 1
  let broader: Difference | undefined
  for (const lists of Object.keys(span.lists).length > 0 ? [span.lists, {}] : [{}]) {
    broader = await compare({ ...lists, limit }, [], limit)
    // A default limit, or events hidden after the limit, would make this set differ from the first.
    if (broader && broader.size > size)
      return (await compare({ ...toFilter(span), limit }, ours))?.size === size ? 'larger' : undefined
  }
  const listed = new Set([...missing, ...ours.map(({ id }) => id)])
  return broader?.size === size && broader.missing.every((id) => listed.has(id)) ? 'same' : undefined
}

/** For a set that has no older part to ask about. */
async function isWholeBySize(listing: Listing): Promise<boolean> {
  const { compare, ledger, span, size } = listing
  const caps = Object.values(ledger.capacity).map(({ cutAt }) => cutAt)
  if (span.reconcile === 'check' && size < Math.min(ASSUMED_CAP, ...caps)) return true
  const broader = await compareBroader(listing)
  if (broader !== 'same') return broader === 'larger'
  // The relay seems to hold nothing else. That is believed only of one second's set, with a size unlike any cap.
  const largest = largestPage(ledger.capacity)
  const isRound = size % 50 === 0 || size % largest === 0 || (size & (size - 1)) === 0
  if (span.reconcile !== 'tie' || size <= largest || isRound) return false
  return span.since <= 1 || (await compare({ until: span.since - 1, limit: 1 }, [], 1))?.size === 0
}

/** Whether the set is whole, with any further ids that came to light. */
async function examine(listing: Listing): Promise<{ isWhole: boolean; missing: readonly string[] }> {
  const { span, ours, missing, unlisted, size } = listing
  // A crowded second filled a page, so a smaller set is not the set of that second.
  const isShort = unlisted > 0 || (span.reconcile === 'tie' && size < (span.tie?.best?.frames ?? 1))
  if (isShort) return { isWhole: false, missing }
  // The extra second is for relays that take `until` as exclusive.
  const edge = ours.reduce((time, { created_at }) => Math.min(time, created_at + 1), Infinity)
  if (!ours.some(({ created_at }) => created_at > edge)) return { isWhole: await isWholeBySize(listing), missing }
  // The set reaches back to our oldest event, so any cut lies beyond that. A smaller set of that part was not cut.
  const tail = await compareUntil(listing, edge)
  const held = new Set(ours.map(({ id }) => id))
  const further = tail?.missing.filter((id) => !held.has(id)) ?? []
  return { isWhole: tail?.unlisted === 0 && tail.size < size, missing: [...missing, ...further] }
}

/** Events that arrived after paging are missing too, but say nothing against the paging. */
async function hasPagingMissed(listing: Listing, missing: readonly string[]): Promise<boolean> {
  if (new Set(missing).size > listing.missing.length) return true
  if (missing.length === 0) return false
  const newest = listing.ours.reduce((time, { created_at }) => Math.max(time, created_at), -1)
  const before = Math.min(nowInSeconds() - DEFAULT_MARGIN_SECONDS, newest < 0 ? Infinity : newest)
  return before >= listing.span.since && (await compareUntil(listing, before))?.missing.length !== 0
}

/**
 * Paging has missed events, and the set cannot vouch for the rest. That is a gap, unless a second check lifts it:
 * once the listed events are in, their dates show where the set ends.
 */
function doubt(ledger: Ledger, span: Span): Ledger {
  return withGap(replace(ledger, span, { ...span, misses: 1 }), span, CUT_SHORT)
}

/** A long list is checked in pieces. Its filter is reconciled with the last of them, unless one has failed. */
function agree(before: Ledger, span: Span): Ledger {
  const gaps = before.gaps.filter((gap) => gap.detail !== CUT_SHORT.detail || gap.lists !== span.lists)
  const ledger = replace({ ...before, gaps }, span)
  if (ledger.spans.some(({ part, reconcile }) => part === span.part && reconcile === 'check')) return ledger
  const reconciled = [...ledger.reconciled]
  reconciled[span.part] ??= true
  return { ...ledger, reconciled }
}

/** Talks to the relay, and returns what that does to the ledger. `unavailable` is the outcome without evidence. */
export async function reconcile(
  queue: RequestQueue,
  before: Ledger,
  asked: Span,
  known: readonly NostrEvent[],
  unavailable: Edit,
  signal: AbortSignal,
): Promise<Edit> {
  const isTie = asked.reconcile === 'tie'
  const filter = toFilter(asked)
  const halves = !fitsInMessage(queue, filter) && halve(asked.lists)
  if (halves) return (ledger, span) => replace(ledger, span, ...halves.map((lists) => ({ ...span, lists })))

  const compare: Compare = (each, ours, enough) => compareSets(queue, each, ours, signal, enough)
  const matches = matcher(filter)
  const stored = isTie ? [] : known.filter((event) => matches(event) && !isEphemeral(event))
  const ours = uniqueById(stored)
  const difference = await compare(filter, ours)
  if (!difference) return unavailable
  const listing = { ...difference, compare, ledger: before, span: asked, ours }
  const { isWhole, missing } = await examine(listing)
  const isInDoubt = !isWhole && !isTie && !asked.misses && (await hasPagingMissed(listing, missing))

  return (current, span) => {
    const ledger = oweIds(current, span, missing)
    if (isWhole) return isTie ? settle(ledger, span, 'exhausted') : agree(ledger, span)
    return isInDoubt ? doubt(ledger, span) : unavailable(ledger, span)
  }
}
