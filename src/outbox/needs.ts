/** Whose relays a filter is to be asked of. Pure. */
import type { Filter } from '../protocol/filter'
import { GIFT_WRAP } from '../protocol/kinds'
import { mistake } from '../protocol/mistake'
import type { Use } from './lists'

/** Someone, for one use of their relays. */
export type Who = `${Use}:${string}`

/** A filter, and the list in it that names people. */
export interface Need {
  readonly filter: Filter
  readonly field: (typeof FIELDS)[number]
  /** By each value of that list. */
  readonly people: ReadonlyMap<string, Who>
}

/** The first that a filter has decides. The capitals are NIP-22's, for the root of a thread. */
const FIELDS = ['authors', '#p', '#P', '#a', '#A'] as const

export function pubkeyOf(who: Who): string {
  return who.slice(-64)
}

function ownerOf(field: Need['field'], value: string): string {
  if (field !== '#a' && field !== '#A') return value
  const pubkey = /^\d+:([0-9a-f]{64})(:|$)/.exec(value)?.[1]
  if (!pubkey) throw mistake(`filter.${field}`, 'must hold addresses for outbox, as in 30023:<pubkey in hex>:<d>')
  return pubkey
}

function needFor(filter: Filter, field: Need['field'], use: Use): Need {
  return { filter, field, people: new Map(filter[field]?.map((value) => [value, `${use}:${ownerOf(field, value)}`])) }
}

/** NIP-65: authors are read where they write, and what is about someone where they read. NIP-17: gift wraps go apart. */
export function needsOf(filters: readonly Filter[]): Need[] {
  return filters.flatMap((filter) => {
    const field = FIELDS.find((name) => filter[name])
    if (!field) throw mistake('filter.authors', "is needed for outbox, or '#p' or '#a': say whose relays to read")
    if (field === 'authors') return [needFor(filter, field, 'write')]
    if (field !== '#p' || !filter.kinds?.includes(GIFT_WRAP)) return [needFor(filter, field, 'read')]
    const kinds = filter.kinds.filter((kind) => kind !== GIFT_WRAP)
    const wraps = needFor({ ...filter, kinds: [GIFT_WRAP] }, field, 'messages')
    return kinds.length > 0 ? [needFor({ ...filter, kinds }, field, 'read'), wraps] : [wraps]
  })
}

/** The filters for a relay that is asked about these people only. One that names none of them matches nothing. */
export function narrowTo(needs: readonly Need[], own: ReadonlySet<Who>): Filter[] {
  return needs.map(({ filter, field, people }) => ({
    ...filter,
    [field]: filter[field]?.filter((value) => own.has(people.get(value) as Who)),
  }))
}
