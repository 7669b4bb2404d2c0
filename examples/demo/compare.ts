import { completeness, type Filter, type QueryMessage, type RelayPool, report } from 'rx-eose'
import type { EventStore } from 'rx-eose/store'
import { lastValueFrom, tap } from 'rxjs'
import { outcome, progressLine, table } from './format'
import { plainReq } from './plain-req'

export const MAX_EVENTS = 10_000
export const MAX_SECONDS = 30

/** Reads the relays with one REQ and then with rx-eose, and prints both. `names` labels each normalised URL. */
export async function compare(
  pool: RelayPool,
  names: ReadonlyMap<string, string>,
  filter: Filter,
  store: EventStore,
): Promise<void> {
  const urls = [...names.keys()]
  const maxDurationMs = MAX_SECONDS * 1000
  // The plain REQ asks for as much as rx-eose may take, so any shortfall is the relay's doing.
  const plain = await Promise.all(
    urls.map((url) => plainReq(pool.relay(url), { ...filter, limit: MAX_EVENTS }, maxDurationMs)),
  )

  const width = Math.max(...[...names.values()].map((name) => name.length))
  const lastShown = new Map<string, string>()
  const showProgress = (message: QueryMessage): void => {
    if (message.type !== 'status') return
    const line = progressLine((names.get(message.relay) ?? '').padEnd(width), message.status)
    if (line !== lastShown.get(message.relay)) console.log(line)
    lastShown.set(message.relay, line)
  }
  const result = await lastValueFrom(
    pool
      .relays(urls)
      .pipe(completeness(filter, { store, maxEvents: MAX_EVENTS, maxDurationMs }), tap(showProgress), report()),
  )

  const statuses = Object.entries(result.relays)
  const rows = statuses.map(([url, status]) => [
    names.get(url) ?? '',
    plain[urls.indexOf(url)]?.size ?? 0,
    status.events,
    status.requests,
    outcome(status),
  ])
  const total = [
    'all, distinct',
    new Set(plain.flatMap((ids) => [...ids])).size,
    result.events,
    statuses.reduce((sum, [, { requests }]) => sum + requests, 0),
    result.complete ? `complete (${result.evidence})` : 'not complete: events may be missing',
  ]
  console.log(`\n${table(['Relay', 'One REQ', 'rx-eose', 'REQs', 'Status and evidence'], [...rows, total])}`)
}
