import { defer, first, map, Observable, tap } from 'rxjs'
import type { Report } from '../ledger/status'
import type { Queryable } from '../operators/iterate'
import { report } from '../operators/select'
import type { RelayPool, RelayUrls } from '../pool/pool'
import { type NostrEvent, newestFirst } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { readFilters } from '../protocol/filter-input'
import { checkOptions, mistake } from '../protocol/mistake'
import { Run } from '../query/run'
import type { QueryMessage, QueryOptions } from '../query/types'
import { RELAY_LIST, type SkippedRelay } from './lists'
import { addRoute, cover, isFullyRouted, type Routing, route } from './routes'
import { takeTurns } from './turns'

/** Options for {@link outbox}. */
export interface OutboxOptions {
  /**
   * Sockets open at once for one query. 24 by default. History reads every relay in turn. A live query keeps the
   * relays that cover the most authors.
   */
  readonly maxSockets?: number
  /** Relays of your own choosing, to ask for the authors who name no usable write relay. */
  readonly fallback?: readonly string[]
  /** Follow relay lists to loopback and private addresses. Only for lists that you trust, as in a test. */
  readonly allowPrivate?: boolean
  /** Let the pool's `auth` policy apply to relays from other people's lists. They then learn who is reading. */
  readonly allowAuth?: boolean
}

/**
 * The outcome of an outbox query. `complete` also needs the index relays to be complete, nobody `unread`, and no
 * relay skipped for a `limit`.
 */
export interface OutboxReport extends Report {
  /** How the authors were routed to relays. */
  readonly outbox: {
    /** Authors for whom no relay list was found. */
    readonly noRelayList: readonly string[]
    /** Authors none of whose relays ended `complete` or `limited`. */
    readonly unread: readonly string[]
    /** Write relays that were not read, and why. */
    readonly skipped: readonly SkippedRelay[]
    /** The search for relay lists. Missing if the query was stopped first. */
    readonly index?: Report
  }
}

/** A query's messages, with the fuller report. */
export type OutboxMessage =
  Exclude<QueryMessage, { type: 'report' }> | { readonly type: 'report'; readonly report: OutboxReport }

interface Findings {
  readonly lists: Map<string, NostrEvent>
  routing: Routing
  index?: Report
}

function toOutboxReport(
  { evidence, ...base }: Report,
  authors: readonly string[],
  { lists, routing, index }: Findings,
): OutboxReport {
  const { routes, skipped } = routing
  const wasRead = (relay: string): boolean => ['complete', 'limited'].includes(base.relays[relay]?.state ?? '')
  const read = new Set([...routes].flatMap(([relay, each]) => (wasRead(relay) ? [...each.authors] : [])))
  const unread = authors.filter((author) => !read.has(author))
  const noRelayList = authors.filter((author) => !lists.has(author))
  const outbox = { noRelayList, unread, skipped, ...(index && { index }) }
  const complete = base.complete && isFullyRouted(outbox)
  return { ...base, complete, ...(complete && { evidence }), outbox }
}

function follow(
  pool: RelayPool,
  settings: OutboxOptions,
  indexUrls: RelayUrls,
  filters: readonly Filter[],
  options: QueryOptions,
): Observable<OutboxMessage> {
  const { maxSockets = 24, fallback = [], allowPrivate = false, allowAuth = false } = settings
  const authors = [...new Set(filters.flatMap((filter) => filter.authors ?? []))]
  const findings: Findings = { lists: new Map(), routing: { routes: new Map(), skipped: [] } }
  const { lists } = findings

  const keepLatest = (message: QueryMessage): void => {
    if (message.type !== 'event') return
    const known = lists.get(message.event.pubkey)
    if (!known || newestFirst(message.event, known) < 0) lists.set(message.event.pubkey, message.event)
  }
  const dispatch = (run: Run, index: Report): void => {
    const routing = route([...lists.values()], allowPrivate)
    const routed = new Set([...routing.routes.values()].flatMap((each) => [...each.authors]))
    for (const url of fallback) {
      // Naming it makes it one of the caller's own relays, which may be signed in to.
      pool.relay(url)
      for (const author of authors) if (!routed.has(author)) addRoute(routing, url, author)
    }
    findings.routing = options.live ? cover(routing, maxSockets) : routing
    for (const url of Object.keys(index.relays)) pool.stranger(url).queue.connection.closeIfIdle()
    for (const { address, authors: own } of findings.routing.routes.values()) {
      const narrower = filters.map((filter) => ({
        ...filter,
        authors: filter.authors?.filter((author) => own.has(author)),
      }))
      run.add(allowAuth ? pool.relay(address) : pool.stranger(address), narrower)
    }
  }

  return new Observable<QueryMessage>((subscriber) => {
    const run = new Run(subscriber, filters, options, takeTurns(maxSockets))
    const start = (index: Report): void => {
      findings.index = index
      if (!pool.isClosed) dispatch(run, index)
      run.endOfRelays()
    }
    return pool
      .query(indexUrls, { kinds: [RELAY_LIST], authors })
      .pipe(tap(keepLatest), report(), first(), tap(start))
      .subscribe({ error: (error) => subscriber.error(error) })
  }).pipe(
    map((message) =>
      message.type === 'report' ? { ...message, report: toOutboxReport(message.report, authors, findings) } : message,
    ),
  )
}

/**
 * Reads authors where they write (NIP-65). Its `query` is the pool's, except that the URLs are index relays: they are
 * asked for the authors' relay lists, and then each write relay is asked for its own authors only.
 *
 * Those relays come from other people's events. By default they are not signed in to, and may not be on loopback
 * or a private network.
 *
 * @example
 * outbox(pool).query(indexUrls, { kinds: [1], authors: follows }, { ordered: true })
 */
export function outbox(pool: RelayPool, given: OutboxOptions = {}): Queryable<OutboxMessage> {
  if (!pool?.relay) throw mistake('pool', 'must be a RelayPool')
  const settings = checkOptions(given, ['maxSockets'], ['fallback', 'allowPrivate', 'allowAuth'])
  if (!Array.isArray(settings.fallback ?? [])) throw mistake('fallback', 'must be an array: put the URL in [ ]')
  return {
    query: (indexUrls, input, options = {}) =>
      defer(() => {
        const filters = readFilters(input)
        if (filters.some(({ authors }) => !authors))
          throw mistake('filter.authors', 'is needed for outbox: say whose relays to read')
        return follow(pool, settings, indexUrls, filters, options)
      }),
  }
}
