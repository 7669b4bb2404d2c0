/** Silence is weak evidence. These are the grounds on which an answer that looks like the end is not taken for it. */
import { type Filter, listsOf, tagsOf } from '../protocol/filter'
import { GIFT_WRAP, PRIVATE_KINDS } from '../protocol/kinds'
import { hasQuirk, isBeyond32Bits, isBroad, promisesSets } from '../protocol/software'
import {
  FEW_TAG_NAMES,
  hasSameTags,
  isMentionsOnly,
  isUnindexed,
  piecesFor,
  textTagsOf,
  withTagsFor,
} from '../protocol/tags'
import { ASSUMED_CAP, DEFAULT_LIMIT, hidesEvents, MAX_LIMIT, sizesFor, smallestLimit } from './capacity'
import type { Known } from './input'
import type { Habits, Ledger, Plan, Span } from './ledger'
import type { Page } from './page'
import type { Reading } from './steps/reading'
import type { Answer, Question } from './steps/step'

/** Some databases take 100 parameters. No relay is known to find nothing for the mere length of a lighter filter. */
export const LIGHT_WEIGHT = 90

/** How much a filter's lists ask of a database. A tag value needs a join. */
export function weightOf(lists: Filter): number {
  return listsOf(lists).reduce((sum, [field, { length }]) => sum + length * (field[0] === '#' ? 3 : 1), 0)
}

/** The names of a filter's lists. Relays hide and refuse by them. */
export function shapeOf(lists: Filter): string {
  return listsOf(lists)
    .map(([field]) => field)
    .sort()
    .join()
}

export function isBounded({ since, until }: Filter): boolean {
  return since !== undefined || until !== undefined
}

/**
 * The key of a request in `Habits`. Relays weigh each list in their own way, so requests are compared only if they
 * differ in their longest list alone. Some relays take longer lists within a time bound.
 */
export function formOf(request: Filter, hasBounds = isBounded(request)): string {
  const [longest, ...others] = listsOf(request).sort((a, b) => b[1].length - a[1].length)
  return [longest?.[0], ...others.map(([field, { length }]) => field + length).sort(), hasBounds].join()
}

/** Malformed frames take places on a page, but do not show that the relay has looked anything up. */
export function isBlank({ times, unwanted, ids }: Page): boolean {
  return times.length + unwanted.length + ids.length === 0
}

/** The largest limit that the relay is known to take for the span. */
export function largestLimit({ maxLimit = MAX_LIMIT }: Span, { info, acceptedLimit }: Known): number {
  return Math.min(Math.max(info?.limitation?.max_limit ?? DEFAULT_LIMIT, ASSUMED_CAP), maxLimit, acceptedLimit)
}

/** What has to be asked before a page with nothing on it is believed. */
export function doubtOfEmpty({ traits: { habits } }: Ledger, { page, info }: Reading): Question | undefined {
  const { request } = page
  if (hasQuirk(info, 'mayIgnoreBroad') && isBroad(request) && !habits.passed?.broad) return 'broad'
  const proven = Math.max(...[formOf(request), formOf(request, false)].map((form) => habits.answered?.[form] ?? 0))
  const light = habits.silentAt?.[formOf(request)] ? 0 : LIGHT_WEIGHT
  return weightOf(request) > Math.max(proven, light) ? 'long-list' : undefined
}

/** What has to be asked of software that may have left events out of a page for these lists, whatever is on it. */
export function doubtsOfSoftware({ passed }: Habits, lists: Filter, info: Known['info']): Question[] {
  const sent = withTagsFor(info, lists)
  const texts = textTagsOf(sent)
  const doubts = {
    mentions: hasQuirk(info, 'mayScanMentions') && isMentionsOnly(sent),
    prefixes: hasQuirk(info, 'mayFindPrefixes') && texts.length > 0,
    unindexed: hasQuirk(info, 'mayNotIndex') && texts.some(([field]) => lists[field]?.some(isUnindexed)),
    'long-tags': hasQuirk(info, 'mayMissLongTags') && tagsOf(sent).length > 0,
  } satisfies Partial<Record<Question, boolean>>
  return (Object.keys(doubts) as (keyof typeof doubts)[]).filter((each) => doubts[each] && !passed?.[each])
}

/** Software that may answer such lists wrongly does so in its NIP-77 sets too, and only paging has the workarounds. */
export function spoilsSets(habits: Habits, lists: Filter, info: Known['info']): boolean {
  const listsStrays = habits.passed?.substrings && textTagsOf(lists).length > 0
  const isAskedOtherwise = piecesFor(info, lists).length > 1 || !hasSameTags(withTagsFor(info, lists), lists)
  return listsStrays || isAskedOtherwise || doubtsOfSoftware(habits, lists, info).length > 0
}

/** The private kinds that the lists can match, if the relay is known to hide those. */
export function hiddenKinds(lists: Filter, info: Known['info']): number[] {
  return hasQuirk(info, 'hidesPrivateKinds') ? PRIVATE_KINDS.filter((kind) => lists.kinds?.includes(kind) ?? true) : []
}

/** Whether the lists match only what the reader wrote or was sent, none of which is kept from them. */
export function isOwn({ identity: { pubkey } }: Ledger, lists: Filter): boolean {
  return [lists.authors, lists['#p']].some((keys) => keys?.length === 1 && keys[0] === pubkey)
}

/** Whether the relay is known to drop such events as these after applying the limit. */
export function mayHide(ledger: Ledger, span: Span, known: Known): boolean {
  const [{ lists }, { info }] = [span, known]
  const { habits, capacity } = ledger.traits
  if (hasQuirk(info, 'hidesPrivateKinds')) {
    // Its operator may have named other kinds.
    return hiddenKinds(lists, info).length > 0 ? !isOwn(ledger, lists) : hidesEvents(capacity)
  }
  return (
    habits.hides === true || hidesEvents(capacity) || (hasQuirk(info, 'hidesRemoved') && !hasHugePages(span, known))
  )
}

/** Thousands of hidden events in a row are too rare to spend three REQs of every query on. */
export function hasHugePages(span: Span, known: Known): boolean {
  return largestLimit(span, known) > 2000
}

/** Whether NIP-77 can be counted on to say what lies behind hidden events, so that nothing weaker need do. */
export function isSetDue({ info, lacksSets }: Known): boolean {
  return promisesSets(info) && !lacksSets
}

/**
 * A short page is not a roomy one: one hidden event makes 99 of 100. So a second that seems to have had room is asked
 * for with this limit, halfway to what a page holds. If that brings as many, then the places beyond held none.
 */
export function recountLimit(ledger: Ledger, span: Span, answer: Answer, reading: Known): number | undefined {
  const { frames, limit } = answer
  const room = Math.min(limit, Math.max(sizesFor(ledger.traits.capacity, limit).largest, ASSUMED_CAP))
  const isInDoubt = frames >= ASSUMED_CAP || limit < largestLimit(span, reading) || mayHide(ledger, span, reading)
  return isInDoubt && frames > 1 ? (frames + room) >> 1 : undefined
}

/** Some software must not be sent these lists at all, or would answer them with events that do not match. */
export function needsInfoToAsk(lists: Filter): boolean {
  return lists.search !== undefined || tagsOf(lists).length > (lists.ids ? 0 : FEW_TAG_NAMES)
}

/**
 * Whether a page has to wait for NIP-11 before it is read: some software answers such lists wrongly, or it looks like an
 * end, which a larger stated limit or a name would put in doubt.
 */
export function needsInfoToRead(lists: Filter, { times, hints, request }: Page): boolean {
  const looksLikeEnd =
    !hints.includes('finish') && (lists.ids !== undefined || times.every((time) => time === times[0]))
  const isSmall = request.limit < smallestLimit(lists)
  return looksLikeEnd || isSmall || tagsOf(lists).length > 0 || isBeyond32Bits(request.until) || namesGiftWraps(lists)
}

/** Some software leaves a subscription to these lists short in silence, and only the rules for a page can find that out. */
export function needsPageToListen({ isEager }: Plan, lists: Filter): boolean {
  return lists.search === undefined && (isBroad(lists) || namesGiftWraps(lists) || Boolean(isEager && !lists.kinds))
}

function namesGiftWraps({ kinds = [] }: Filter): boolean {
  return kinds.includes(GIFT_WRAP)
}
