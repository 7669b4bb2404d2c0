import { type NostrEvent, type RelayPool, timeline } from 'rx-eose'
import { map, type Observable, takeLast } from 'rxjs'

const FOLLOWS = 3
const MUTES = 10_000

export interface Lists {
  /** Followed keys, without the muted ones, whose notes then need not be fetched at all. */
  readonly authors: string[]
  readonly isMuted: (note: NostrEvent) => boolean
  /** False if a relay that was not read in full may hold newer lists. */
  readonly complete: boolean
}

function values(event: NostrEvent | undefined, tagName: string): string[] {
  return (event?.tags ?? []).flatMap(([name, value]) => (name === tagName && value ? [value.toLowerCase()] : []))
}

function toLists(events: readonly NostrEvent[], complete: boolean): Lists {
  const follows = events.find(({ kind }) => kind === FOLLOWS)
  const mutes = events.find(({ kind }) => kind === MUTES)
  const keys = new Set(values(mutes, 'p'))
  const threads = new Set(values(mutes, 'e'))
  const topics = new Set(values(mutes, 't'))
  const words = values(mutes, 'word')
  return {
    // Follow lists hold all sorts of things, and one malformed key would make the filter an error.
    authors: values(follows, 'p').filter((key) => /^[0-9a-f]{64}$/.test(key) && !keys.has(key)),
    isMuted: (note) =>
      [note.id, ...values(note, 'e')].some((id) => threads.has(id)) ||
      values(note, 't').some((topic) => topics.has(topic)) ||
      words.some((word) => note.content.toLowerCase().includes(word)),
    complete,
  }
}

/** A reader's follow list (NIP-02) and the public part of their mute list (NIP-51). */
export function readLists(pool: RelayPool, urls: readonly string[], reader: string): Observable<Lists> {
  return pool.query(urls, { kinds: [FOLLOWS, MUTES], authors: [reader] }).pipe(
    // Relays hold different versions of a list, and the timeline keeps the latest.
    timeline(),
    takeLast(1),
    map(({ events, report }) => toLists(events, report?.complete ?? false)),
  )
}
