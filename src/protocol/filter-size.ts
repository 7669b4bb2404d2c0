import { type Filter, type ListField, type ListValue, listsOf, tagsOf } from './filter'

export const MAX_CHUNKS = 5000
/** Under strfry's 128 KiB, past which it closes the socket. */
const MAX_BYTES = 100_000

/** Room in a message for the verb, the id, the times and the limit. */
const ENVELOPE_BYTES = 100

/** Past these lengths, some SQL stores answer with an empty page and no complaint. */
function maxLength(filter: Filter, field: ListField): number {
  if (field === 'kinds') return 10
  if (field[0] !== '#') return 500
  return Math.floor(100 / tagsOf(filter).length) || 1
}

function cut(filter: Filter, field: ListField, values: ListValue[], length: number): Filter[] {
  return Array.from({ length: Math.ceil(values.length / length) }, (_, index) => ({
    ...filter,
    [field]: values.slice(index * length, (index + 1) * length),
  }))
}

export function countChunks(filter: Filter): number {
  return listsOf(filter).reduce(
    (count, [field, values]) => count * Math.ceil(values.length / maxLength(filter, field)),
    1,
  )
}

export function byteLength(filter: Filter): number {
  return new TextEncoder().encode(JSON.stringify(filter)).length + ENVELOPE_BYTES
}

/**
 * Two filters that together match the same events, or undefined if no list has two values. The longest list is cut,
 * of those whose names start with `list` if one of them can be.
 */
export function halve(filter: Filter, list = ''): Filter[] | undefined {
  const lists = listsOf(filter)
    .filter(([, values]) => values.length > 1)
    .sort((a, b) => b[1].length - a[1].length)
  const [field, values = []] = lists.find(([name]) => name.startsWith(list)) ?? lists[0] ?? []
  return field && cut(filter, field, values, Math.ceil(values.length / 2))
}

/** The list that a refusal for size names, as `halve` takes it. */
export function listNamedIn(refusal: string): string | undefined {
  return /\b(authors|ids|kinds)\b/i.exec(refusal)?.[1]?.toLowerCase() ?? (/\btags?\b/i.test(refusal) ? '#' : undefined)
}

/** Filters that relays will take and that together match the same events. None, if a list is empty. */
export function chunk(filter: Filter, maxBytes = MAX_BYTES): Filter[] {
  const misfit = listsOf(filter).find(([field, { length }]) => length === 0 || length > maxLength(filter, field))
  const parts = misfit
    ? cut(filter, ...misfit, maxLength(filter, misfit[0]))
    : byteLength(filter) > maxBytes && halve(filter)
  return parts ? parts.flatMap((part) => chunk(part, maxBytes)) : [filter]
}
