/** The words under which the stores without SQL index an event. IndexedDB keeps them, so they are part of its schema. */
import { listsOf } from '../protocol/filter'
import type { Kept } from './kept'
import type { Selection } from './store'

/** The term of tombstones, and of events that expire. */
export const MORTAL = 'x'

/** NIP-01 has relays index the tags whose name is one letter. */
export function isIndexedTag(name: string): boolean {
  return /^[a-zA-Z]$/.test(name)
}

export function termsOf({ event, expires_at, sources }: Kept): string[] {
  const terms = new Set(expires_at === undefined ? [] : [MORTAL])
  if (!event) return [...terms]
  terms.add(`a${event.pubkey}`).add(`k${event.kind}`)
  for (const [relay] of sources) terms.add(`r${relay}`)
  for (const [name = '', value] of event.tags)
    if (isIndexedTag(name) && value !== undefined) terms.add(`#${name}${value}`)
  return [...terms]
}

/** Lists of terms. Every event that the selection serves has a term of each list, so any one list finds them all. */
export function termListsOf({ filter, relay }: Selection): string[][] {
  const lists = listsOf(filter).flatMap(([field, values]) => {
    const isIndexed = field[0] === '#' ? isIndexedTag(field.slice(1)) : field !== 'ids'
    const prefix = field[0] === '#' ? field : field[0]
    return isIndexed ? [[...new Set(values)].map((value) => `${prefix}${value}`)] : []
  })
  return relay === undefined ? lists : [...lists, [`r${relay}`]]
}
