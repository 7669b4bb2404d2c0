import { getEventHash } from 'nostr-tools/pure'
import { isRecord } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { mistake } from '../protocol/mistake'
import type { Evidence } from './status'

/**
 * Where a query stands, as plain JSON. Store it whole and pass it back as `resume`. It is bound to the query's
 * filters. All fields but `version` are private to rx-eose.
 */
export interface Checkpoint {
  readonly version: number
  readonly [field: string]: unknown
}

/** What one relay still owes. Lists are not kept, so a span comes back as its whole filter over the same time. */
export interface Bookmark {
  /** Unix time up to which the relay's new arrivals are accounted for. */
  readonly at: number
  /** The public key as which everything so far was read, or ''. */
  readonly readAs: string
  readonly evidence: Evidence
  /** The fingerprint of this relay's own filters, where they are narrower than the query's. */
  readonly scope: string
  /** The filter's index, `since`, `until` (null for no end), and 1 where the filter's `limit` applies. */
  readonly owed: readonly (readonly [number, number, number | null, 0 | 1])[]
}

type Row = [relay: string, at: number, readAs: string, evidence: Evidence, scope: string, owed: Bookmark['owed']]

const VERSION = 1

/** SHA-256, by way of the event hash, which every build already holds. */
function digest(value: unknown): string {
  const content = JSON.stringify(value)
  return getEventHash({ pubkey: '0'.repeat(64), created_at: 0, kind: 0, tags: [], content }).slice(0, 32)
}

/** The order of fields and of list values makes no difference to a filter. */
export function fingerprint(filters: readonly Filter[]): string {
  const sorted = (filter: Filter): unknown =>
    Object.entries(filter)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([field, value]) => [field, Array.isArray(value) ? [...value].sort() : value])
  return digest(filters.map(sorted))
}

/** Rows are arrays, so that the sum holds in stores that reorder an object's keys. */
export function writeCheckpoint(filters: string, bookmarks: ReadonlyMap<string, Bookmark>): Checkpoint {
  const relays = [...bookmarks].map(
    ([relay, { at, readAs, evidence, scope, owed }]): Row => [relay, at, readAs, evidence, scope, owed],
  )
  return { version: VERSION, filters, relays, sum: digest([filters, relays]) }
}

export function readCheckpoint(input: Checkpoint | string, filters: string): Map<string, Bookmark> {
  const damaged = mistake('resume', 'is damaged, or is no checkpoint: restore it, or start again without it')
  let saved: unknown = input
  try {
    if (typeof input === 'string') saved = JSON.parse(input.trim())
  } catch {
    throw damaged
  }
  if (!isRecord(saved)) throw damaged
  if (typeof saved.version === 'number' && saved.version > VERSION) {
    throw mistake('resume', `has format ${saved.version}, from a newer rx-eose: upgrade to read it`)
  }
  if (saved.version !== VERSION || saved.sum !== digest([saved.filters, saved.relays])) throw damaged
  if (saved.filters !== filters)
    throw mistake('resume', 'was made for other filters: use those, or start again without it')
  return new Map(
    (saved.relays as Row[]).map(([relay, at, readAs, evidence, scope, owed]) => [
      relay,
      { at, readAs, evidence, scope, owed },
    ]),
  )
}
