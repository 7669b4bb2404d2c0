import type { Report } from '../ledger/status'
import type { NostrEvent } from '../protocol/event'
import { parseRelayUrl } from '../protocol/url'
import type { SkippedRelay } from './lists'
import { isPrivate } from './private-hosts'

/** NIP-65 asks for two to four. */
const MAX_RELAYS_PER_AUTHOR = 16

interface Route {
  readonly address: string
  readonly authors: Set<string>
}

export interface Routing {
  /** By the relay's normalised URL. */
  readonly routes: Map<string, Route>
  readonly skipped: SkippedRelay[]
}

/** Whether every author was read. An index relay that was not read in full may hold a newer list, of other relays. */
export function isFullyRouted(outbox: {
  readonly unread: readonly string[]
  readonly skipped: readonly SkippedRelay[]
  readonly index?: Report
}): boolean {
  const { unread, skipped, index } = outbox
  return unread.length === 0 && index?.complete === true && skipped.every(({ why }) => why !== 'limit')
}

export function addRoute({ routes }: Routing, url: string, author: string): void {
  const { key, address = url } = parseRelayUrl(url)
  const route = routes.get(key) ?? { address, authors: new Set() }
  routes.set(key, route)
  route.authors.add(author)
}

/** Turns NIP-65 relay lists into the authors to ask each relay for. */
export function route(lists: readonly NostrEvent[], allowPrivate: boolean): Routing {
  const routing: Routing = { routes: new Map(), skipped: [] }
  const skipped = new Map<string, SkippedRelay['why']>()
  for (const { pubkey, tags } of lists) {
    const taken = new Set<string>()
    for (const [name, url = '', marker] of tags) {
      if (name !== 'r' || marker === 'read') continue
      const { key, address } = parseRelayUrl(url)
      if (!address) skipped.set(key, 'invalid')
      else if (!allowPrivate && isPrivate(address)) skipped.set(key, 'private')
      else if (taken.add(key).size > MAX_RELAYS_PER_AUTHOR) skipped.set(key, 'limit')
      else addRoute(routing, url, pubkey)
    }
  }
  return { ...routing, skipped: [...skipped].map(([relay, why]) => ({ relay, why })) }
}

/** At most `max` of the relays: each time the one that does most for the authors who have the fewest so far. */
export function cover({ routes, skipped }: Routing, max: number): Routing {
  const rest = new Map(routes)
  const chosen = new Map<string, Route>()
  const relaysOf = new Map<string, number>()
  const worth = ({ authors }: Route): number =>
    [...authors].reduce((sum, author) => sum + 1e-4 ** (relaysOf.get(author) ?? 0), 0)
  while (rest.size > 0 && chosen.size < max) {
    const scored = [...rest].map(([key, candidate]) => ({ key, candidate, worth: worth(candidate) }))
    const { key, candidate } = scored.reduce((best, each) => (each.worth > best.worth ? each : best))
    rest.delete(key)
    chosen.set(key, candidate)
    for (const author of candidate.authors) relaysOf.set(author, (relaysOf.get(author) ?? 0) + 1)
  }
  return {
    routes: chosen,
    skipped: [...skipped, ...[...rest.keys()].map((relay) => ({ relay, why: 'limit' as const }))],
  }
}
