/* The ways in which a store's indexes find too little, or in the wrong order. Live events do not go through them. */
import type { NostrEvent } from '../protocol/event'
import type { Filter, Matcher } from '../protocol/filter'
import type { Behaviour } from './behaviour'
import { conditionsOf, relayMatcher, taglessMatcher } from './matching'

/** The matching events that this client may have, newest first, within the bounds and the limit of `part`. */
export type Select = (part: Filter) => NostrEvent[]

type Flaw = NonNullable<Behaviour['tagsNotFound']>[number]

const NOT_FOUND: Record<Flaw, (tag: string[], filter: Filter) => boolean> = {
  // nostream indexes a value as JSON text, less all the quotes at its ends.
  quote: ([name, value = ''], filter) => !filter[`#${name}`]?.includes(JSON.stringify(value).replace(/^"+|"+$/g, '')),
  'third-element': (tag) => tag.length > 2,
  empty: ([, value]) => !value,
  'over-100-bytes': ([, value]) => new TextEncoder().encode(value).length > 100,
  'odd-hex': ([, value = '']) => value.length % 2 === 1 && /^[0-9a-f]+$/.test(value),
}

export function isIndexed(tag: string[], filter: Filter, { tagsNotFound = [] }: Behaviour): boolean {
  return !tagsNotFound.some((flaw) => NOT_FOUND[flaw](tag, filter))
}

/** SQL's LIKE on all the tags as Go writes them in JSON. In a pattern, a backslash stands for the character after it. */
function likeMatcher(filter: Filter): Matcher {
  const matchesOthers = taglessMatcher(filter)
  const wanted = conditionsOf(filter).map(([, values]) => values.map((value) => value.replace(/\\(.?)/g, '$1')))
  return (event) => {
    const json = JSON.stringify(event.tags).replace(/[&<>]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`)
    return matchesOthers(event) && wanted.every((texts) => texts.some((text) => json.includes(text)))
  }
}

/** The stored events that this relay finds for a filter. */
export function storedMatcher(filter: Filter, behaviour: Behaviour): Matcher {
  if (behaviour.searchesTagsAsJson) return likeMatcher(filter)
  const [matches, isLookedUp] = [relayMatcher(filter, behaviour), tagIndex(filter, behaviour)]
  return (event) => matches(event) && isLookedUp(event)
}

function tagIndex(filter: Filter, behaviour: Behaviour): Matcher {
  const { tagLookup, tagsNotFound = [] } = behaviour
  const conditions = conditionsOf(filter)
  if (conditions.length === 0) return () => true
  if (tagLookup === 'one-name' && conditions.length > 1) return () => false
  const matches = relayMatcher(filter, behaviour)
  const hasFirstValue = ({ tags }: NostrEvent): boolean =>
    conditions.some(([name, [first]]) => tags.some(([tag, value]) => tag === name && value === first))
  return (event) =>
    (tagLookup !== 'first-value' || filter.ids !== undefined || hasFirstValue(event)) &&
    (tagsNotFound.length === 0 ||
      matches({ ...event, tags: event.tags.filter((tag) => isIndexed(tag, filter, behaviour)) }))
}

/** Every match in the order in which it fills a page, if for this filter that is not newest first. */
export function pickedOutOfOrder(filter: Filter, behaviour: Behaviour, select: Select): NostrEvent[] | undefined {
  const { ids, authors, kinds } = filter
  const allBy = (field: 'id' | 'pubkey'): NostrEvent[] =>
    select({ ...filter, limit: Infinity }).sort((a, b) => Number(a[field] > b[field]) - Number(a[field] < b[field]))
  if (ids && behaviour.idsInListOrder)
    return [...new Set(ids)].flatMap((id) => select({ ...filter, ids: [id], limit: 1 }))
  if (ids && behaviour.idsInHashOrder) return allBy('id')
  if (behaviour.tagLookup === 'id-order' && authors && kinds && conditionsOf(filter).length > 0) return allBy('id')
  return behaviour.unorderedReplaceables && coversEveryAddress(filter) ? allBy('pubkey') : undefined
}

function coversEveryAddress(filter: Filter): boolean {
  const addresses = addressesIn(filter)
  return addresses < Infinity && (filter.limit ?? Infinity) >= addresses
}

/** NIP-01: there is one replaceable event for a kind and an author, and one addressable event for each `d` as well. */
export function addressesIn({ authors, kinds, '#d': names }: Filter): number {
  if (!authors || !kinds) return Infinity
  const perAuthor = (kind: number): number => {
    if (kind === 0 || kind === 3 || (kind >= 10_000 && kind < 20_000)) return 1
    return names && kind >= 30_000 && kind < 40_000 ? names.length : Infinity
  }
  return authors.length * kinds.reduce((sum, kind) => sum + perAuthor(kind), 0)
}
