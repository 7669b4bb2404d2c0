import type { NostrEvent } from './event'

/** A NIP-01 filter. Times are Unix seconds, and both bounds are inclusive. */
export type Filter = {
  /** Event ids, in hex. In this and every list, any one value matches, and an empty list matches nothing. */
  ids?: string[]
  /** Public keys, in hex: decode an npub first. */
  authors?: string[]
  /** Event kinds, such as 1 for notes. */
  kinds?: number[]
  /** The oldest `created_at`, in Unix seconds. */
  since?: number
  /** The newest `created_at`, in Unix seconds. */
  until?: number
  /** The newest n from each relay, over as many pages as that takes. Without it, everything. */
  limit?: number
  /** NIP-50. Results are ranked, so they cannot be paged. */
  search?: string
  /** Values of a tag, as in `'#t': ['nostr']`. */
  [tag: `#${string}`]: string[] | undefined
}

export type ListField = 'ids' | 'authors' | 'kinds' | `#${string}`
export type ListValue = string | number
export type Matcher = (event: NostrEvent) => boolean

/** The filter's lists, each with the name of its field. */
export function listsOf(filter: Filter): [ListField, ListValue[]][] {
  return Object.entries(filter).filter((entry): entry is [ListField, string[]] => Array.isArray(entry[1]))
}

/** The filter's tag lists, each with the name of its field. */
export function tagsOf(filter: Filter): [ListField, ListValue[]][] {
  return listsOf(filter).filter(([field]) => field[0] === '#')
}

/** Builds a test whose cost does not grow with the filter's lists. `limit` and `search` play no part in it. */
export function matcher(filter: Filter): Matcher {
  const { since = 0, until = Infinity } = filter
  const tests = listsOf(filter).map(([field, values]): Matcher => {
    const wanted = new Set<ListValue | undefined>(values)
    if (field === 'ids') return (event) => wanted.has(event.id)
    if (field === 'authors') return (event) => wanted.has(event.pubkey)
    if (field === 'kinds') return (event) => wanted.has(event.kind)
    const name = field.slice(1)
    return (event) => event.tags.some((tag) => tag[0] === name && wanted.has(tag[1]))
  })
  return (event) => event.created_at >= since && event.created_at <= until && tests.every((test) => test(event))
}
