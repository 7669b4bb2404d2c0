import { checksumOf } from '../protocol/checksum'
import { isRecord } from '../protocol/event'
import { type Filter, listsOf } from '../protocol/filter'
import { parseJson } from '../protocol/messages'
import { mistake } from '../protocol/mistake'
import type { Bookmark } from './bookmark'

/**
 * Where a query stands, as plain JSON. Store it whole and pass it back as `resume`. It is bound to the query's
 * filters. All fields but `version` are private to rx-eose.
 */
export interface Checkpoint {
  /** The format, which is 1. Later releases read earlier formats. */
  readonly version: number
  readonly [field: string]: unknown
}

const VERSION = 1

/** The order of an object's keys makes no difference to it, because some stores change that. */
function digest(value: unknown): string {
  const text = JSON.stringify(value, (_, item) =>
    isRecord(item) ? Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)) : item,
  )
  return [0x9e3779b1, 0x85ebca6b].map((multiplier) => (checksumOf(text, 1, multiplier) >>> 0).toString(16)).join('-')
}

/** The order of a list's values makes no difference to a filter. */
export function fingerprint(filters: readonly Filter[]): string {
  const sorted = (filter: Filter): object =>
    Object.fromEntries(listsOf(filter).map(([field, values]) => [field, [...values].sort()]))
  return digest(filters.map((filter) => ({ ...filter, ...sorted(filter) })))
}

export function writeCheckpoint(filters: string, bookmarks: ReadonlyMap<string, Bookmark>): Checkpoint {
  const relays = Object.fromEntries(bookmarks)
  return { version: VERSION, filters, relays, sum: digest([filters, relays]) }
}

export function readCheckpoint(input: Checkpoint | string, filters: string): Map<string, Bookmark> {
  const damaged = mistake('resume', 'is damaged, or is no checkpoint: restore it, or start again without it')
  const saved = typeof input === 'string' ? parseJson(input.trim()) : input
  if (!isRecord(saved)) throw damaged
  if (typeof saved.version === 'number' && saved.version > VERSION) {
    throw mistake('resume', `has format ${saved.version}, from a newer rx-eose: upgrade to read it`)
  }
  if (saved.version !== VERSION || saved.sum !== digest([saved.filters, saved.relays])) throw damaged
  if (saved.filters !== filters)
    throw mistake('resume', 'was made for other filters: use those, or start again without it')
  return new Map(Object.entries(saved.relays as Record<string, Bookmark>))
}
