/** How to ask for tags from software whose index of them goes wrong. Tags that are left out are checked here. */

import { type Filter, type ListValue, tagsOf } from './filter'
import { hasVersions, isReplaceable } from './kinds'
import { hasQuirk, type Info } from './software'

type TagList = ReturnType<typeof tagsOf>[number]

export const FEW_TAG_NAMES = 3
const MAX_INDEXED_BYTES = 100

/** Anything but an id or a key. */
function isText(value: ListValue): boolean {
  return !/^[0-9a-f]{64}$/.test(`${value}`)
}

export function isUnindexed(value: ListValue): boolean {
  return value === '' || new TextEncoder().encode(`${value}`).length > MAX_INDEXED_BYTES
}

/** A value that is empty, or that JSON has to escape. */
export function isAwkward(value: ListValue): boolean {
  return value === '' || JSON.stringify(value).includes('\\')
}

/** The pattern with which SQL's LIKE finds the value in JSON as Go writes it. */
function goPattern(value: ListValue): string {
  return JSON.stringify(`${value}`)
    .slice(1, -1)
    .replace(/[&<>\u2028\u2029]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .replaceAll('\\', '\\\\')
}

/** The tag lists that a store would look up by their text. */
export function textTagsOf(lists: Filter): TagList[] {
  return lists.ids || lists.search !== undefined ? [] : tagsOf(lists).filter(([, values]) => values.some(isText))
}

export function isMentionsOnly(lists: Filter): boolean {
  return lists['#p'] !== undefined && !lists.kinds && !lists.ids
}

/** NIP-01 allows no more matches than these lists have addresses. */
export function namesAddresses({ authors, kinds, '#d': names }: Filter): boolean {
  return Boolean(authors && kinds?.every((kind) => (names ? hasVersions(kind) : isReplaceable(kind))))
}

/** chorus is asked for one value at a time. One list of a single value is enough for it. */
export function piecesFor(info: Info, lists: Filter): Filter[] {
  const [field, values] = tagsOf(lists).sort((a, b) => a[1].length - b[1].length)[0] ?? []
  return field && values && !lists.ids && hasQuirk(info, 'firstTagValue')
    ? values.map((value) => ({ ...lists, [field]: [value] }))
    : [lists]
}

function tagsTaken(info: Info, { ids }: Filter): number {
  if (hasQuirk(info, 'fussyTags')) return ids ? 0 : 1
  if (hasQuirk(info, 'mayMissLongTags') && ids) return 0
  return hasQuirk(info, 'fewTagNames') ? FEW_TAG_NAMES : Infinity
}

/** Less the lists that the software would find too little for, where something else narrows the filter. */
function findable(info: Info, lists: Filter): TagList[] {
  // An event takes a place for each value that it has, and there are only as many places as addresses.
  const isTight = hasQuirk(info, 'mayCountAddresses') && namesAddresses(lists)
  const tags = tagsOf(lists).filter(([field, { length }]) => !isTight || length === 1 || field === '#d')
  if (hasQuirk(info, 'fussyTags')) {
    // nostream only happens to keep a value as JSON escapes it, so that is not relied on where authors will do.
    return tags.filter(([, values]) => !(lists.authors ? values.some(isAwkward) : values.includes('')))
  }
  if (!hasQuirk(info, 'mayNotIndex')) return tags
  const indexed = tags.filter(([, values]) => !values.some(isUnindexed))
  return indexed.length > 0 || lists.authors || lists.ids ? indexed : tags.slice(0, 1)
}

/** The value, and the form in which the software may keep it. */
function formsOf(info: Info, value: ListValue): ListValue[] {
  if (hasQuirk(info, 'fussyTags') && isAwkward(value)) return [value, JSON.stringify(value).replace(/^"+|"+$/g, '')]
  return hasQuirk(info, 'mayEscapeTags') ? [...new Set([value, goPattern(value)])] : [value]
}

/** The lists with as many tags as the software gets right. Long values are ids and keys, and say most. */
export function withTagsFor(info: Info, lists: Filter): Filter {
  if (!info?.software || tagsOf(lists).length === 0) return lists
  const taken = tagsTaken(info, lists)
  const usable = findable(info, lists)
  const kept = usable.length > taken ? usable.sort((a, b) => `${b[1][0]}`.length - `${a[1][0]}`.length) : usable
  return Object.fromEntries([
    ...Object.entries(lists).filter(([field]) => field[0] !== '#'),
    ...kept.slice(0, taken).map(([field, values]) => [field, values.flatMap((value) => formsOf(info, value))]),
  ])
}

export function hasSameTags(a: Filter, b: Filter): boolean {
  return JSON.stringify(tagsOf(a)) === JSON.stringify(tagsOf(b))
}
