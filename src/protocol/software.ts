/** The workarounds that go by NIP-11's `software`. All others go by what a relay does. docs/relays.md explains each. */
import { type Filter, type ListValue, tagsOf } from './filter'
import type { RelayInfo } from './info'

type Info = RelayInfo | null | undefined

export const FEW_TAG_NAMES = 3

export const QUIRKS = {
  /** `finish` on any page under the limit, also one that the store capped. */
  falseFinish: /fiatjaf\/relayer/i,
  /** An answered `ids` query ends with a CLOSED that has no reason. */
  closesIds: /\bchorus\b/i,
  /** Only the first value of each tag list is looked up. */
  firstTagValue: /\bchorus\b/i,
  /** Nothing is found for two tag names, for a tag beside `ids`, or for a value that JSON has to escape. */
  fussyTags: /\bnostream\b/i,
  /** Deleted and expired events take their places on a page, and are then left out. */
  hidesRemoved: /\bnostream\b/i,
  /** `search` is ignored unless it has been turned on, though NIP-50 is listed. */
  mayIgnoreSearch: /\bnostream\b/i,
  /** Kinds 4 and 1059 take their places on a page, and are then left out for all but their own people. No set has them. */
  hidesPrivateKinds: /\bstrfry\b/i,
  /** A NIP-77 set that is too large is refused, and never cut. */
  wholeSets: /\bstrfry\b/i,
  /** The NIP-77 set of a filter with no lists has the hidden events too. */
  listsHidden: /\bstrfry\b/i,
  /** A filter may have three tag names. */
  fewTagNames: /\bstrfry\b/i,
  /** It can be set to find nothing unless a filter has `ids`, or two of authors, kinds and tags. */
  mayIgnoreBroad: /\bnostr-rs-relay\b/i,
  /** On LMDB, a filter of `#p` with no kinds comes by kind, with no regard for `until` or for events beyond `since`. */
  mayScanMentions: /\bkhatru\b/i,
  /** On LMDB, a small page for many authors has holes. */
  mayLeaveHoles: /\bkhatru\b/i,
  /** On SQLite, a tag with a third element is not found. */
  mayMissLongTags: /\bcagliostr\b/i,
  /** Gift wraps are kept from anonymous readers, who are told `finish`. */
  hidesGiftWraps: /\bcagliostr\b/i,
}

export function hasQuirk(info: Info, quirk: keyof typeof QUIRKS): boolean {
  return QUIRKS[quirk].test(info?.software ?? '')
}

/** It offers NIP-77, so a set that does not come is a fault, and one that does is whole. */
export function promisesSets(info: Info): boolean {
  return hasQuirk(info, 'wholeSets') && Boolean(info?.supported_nips?.includes(77))
}

export function isBroad(lists: Filter): boolean {
  return !lists.ids && [lists.authors, lists.kinds, tagsOf(lists)[0]].filter(Boolean).length < 2
}

export function isMentionsOnly(lists: Filter): boolean {
  return lists['#p'] !== undefined && !lists.kinds && !lists.ids
}

/** chorus is asked for one value at a time. One list of a single value is enough for it. */
export function piecesFor(info: Info, lists: Filter): Filter[] {
  const [field, values] = tagsOf(lists).sort((a, b) => a[1].length - b[1].length)[0] ?? []
  return field && values && !lists.ids && hasQuirk(info, 'firstTagValue')
    ? values.map((value) => ({ ...lists, [field]: [value] }))
    : [lists]
}

/** A tag value that is empty, or that JSON has to escape. */
export function isAwkward(value: ListValue): boolean {
  return value === '' || JSON.stringify(value).includes('\\')
}

function tagsTaken(info: Info, { ids }: Filter): number {
  if (hasQuirk(info, 'fussyTags')) return ids ? 0 : 1
  if (hasQuirk(info, 'mayMissLongTags') && ids) return 0
  return hasQuirk(info, 'fewTagNames') ? FEW_TAG_NAMES : Infinity
}

/**
 * The lists with as many tags as the software gets right. The others are checked here. Long values are ids and keys,
 * and say most. nostream happens to keep a value as JSON escapes it. That form is relied on only where there are no
 * authors to narrow the filter in its place.
 */
export function withTagsFor(info: Info, lists: Filter): Filter {
  const isFussy = hasQuirk(info, 'fussyTags')
  const taken = tagsTaken(info, lists)
  if (!isFussy && tagsOf(lists).length <= taken) return lists
  const forms = (value: ListValue): ListValue[] =>
    isFussy && isAwkward(value) ? [value, JSON.stringify(value).replace(/^"+|"+$/g, '')] : [value]
  const kept = tagsOf(lists)
    .filter(([, values]) => !isFussy || !(lists.authors ? values.some(isAwkward) : values.includes('')))
    .sort((a, b) => `${b[1][0]}`.length - `${a[1][0]}`.length)
    .slice(0, taken)
    .map(([field, values]) => [field, values.flatMap(forms)])
  return Object.fromEntries([...Object.entries(lists).filter(([field]) => field[0] !== '#'), ...kept])
}
