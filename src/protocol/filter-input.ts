import { isRecord } from './event'
import type { Filter, ListValue } from './filter'
import { countChunks, MAX_CHUNKS } from './filter-size'
import { isCount, mistake } from './mistake'

/** The year 5138. Any later time is taken to be in milliseconds. */
export const MAX_SECONDS = 1e11

const FIELDS = ['ids', 'authors', 'kinds', 'since', 'until', 'limit', 'search']
const HEX_FIELDS = ['ids', 'authors', '#e', '#p', '#E', '#P']
const HEX = /^[0-9a-f]{64}$/i

function readValue(field: string, value: unknown, path: string): ListValue {
  if (field === 'kinds') {
    if (isCount(value)) return value
    throw mistake(path, 'must be a whole number, such as 1')
  }
  if (typeof value !== 'string') throw mistake(path, 'must be a string')
  if (!HEX_FIELDS.includes(field)) return value
  if (HEX.test(value)) return value.toLowerCase()
  // Only the prefix is named: the value may be a secret key.
  const prefix = /^(?:nostr:)?(n(?:pub|sec|ote|event|profile|addr))1/i.exec(value)?.[1]?.toLowerCase()
  if (prefix === 'nsec') throw mistake(path, 'is a secret key (nsec): use the public key, in hex')
  throw mistake(path, `must be 64 hex digits${prefix ? `: decode this ${prefix} with nip19.decode` : ''}`)
}

function readField(field: string, value: unknown, path: string): unknown {
  if (field === 'search') return readValue(field, value, path)
  if (field === 'since' || field === 'until' || field === 'limit') {
    const isTime = field !== 'limit'
    if (isTime && typeof value === 'number' && value > MAX_SECONDS) {
      throw mistake(path, 'looks like milliseconds: use seconds, Math.floor(ms / 1000)')
    }
    if (isCount(value)) return value
    throw mistake(path, `must be a whole number${isTime ? ' of Unix seconds' : ''}, 0 or more: round with Math.floor`)
  }
  if (!FIELDS.includes(field) && !/^#./.test(field)) {
    const meant =
      field.length === 1 ? `#${field}` : FIELDS.find((name) => name.startsWith(field.slice(0, 2).toLowerCase()))
    throw mistake(
      path,
      `is no filter field: use ${meant ? `'${meant}'` : `${FIELDS.join(', ')} or a tag such as '#t'`}`,
    )
  }
  if (!Array.isArray(value)) throw mistake(path, 'must be an array: put the value in [ ]')
  return [...new Set(Array.from(value, (item, index) => readValue(field, item, `${path}[${index}]`)))]
}

function readFilter(input: unknown, path: string): Filter {
  // A promise or a Map has no fields of its own, and would match everything.
  if (!isRecord(input) || Symbol.toStringTag in input) throw mistake(path, 'must be an object, such as { kinds: [1] }')
  const given = Object.entries(input).filter(([, value]) => value !== undefined)
  const filter = Object.fromEntries(
    given.map(([field, value]) => [field, readField(field, value, `${path}.${field}`)]),
  ) as Filter
  if ((filter.since ?? 0) > (filter.until ?? Infinity)) throw mistake(`${path}.since`, 'is after until: swap them')
  if (countChunks(filter) > MAX_CHUNKS) throw mistake(path, `needs over ${MAX_CHUNKS} REQs a page: shorten its lists`)
  return filter
}

/** Checks what a caller gave as filters, and returns copies in wire form. */
export function readFilters(input: Filter | readonly Filter[]): Filter[] {
  return Array.isArray(input)
    ? input.map((filter, index) => readFilter(filter, `filters[${index}]`))
    : [readFilter(input, 'filter')]
}
