import { type Filter, type RelayPool, report } from 'rx-eose'
import type { EventStore } from 'rx-eose/store'
import { lastValueFrom } from 'rxjs'
import { MAX_EVENTS, MAX_SECONDS } from './compare'
import { outcome, table } from './format'

/** Asks the same again, and prints how little the relays had to send. */
export async function readAgain(
  pool: RelayPool,
  names: ReadonlyMap<string, string>,
  filter: Filter,
  store: EventStore,
): Promise<void> {
  const downloaded = new Map<string, number>()
  const meters = [...names.keys()].map((url) =>
    pool.relay(url).messages$.subscribe(({ type }) => {
      if (type === 'EVENT') downloaded.set(url, (downloaded.get(url) ?? 0) + 1)
    }),
  )
  const options = { store, maxEvents: MAX_EVENTS, maxDurationMs: MAX_SECONDS * 1000 }
  const result = await lastValueFrom(pool.query([...names.keys()], filter, options).pipe(report()))
  for (const meter of meters) meter.unsubscribe()

  const rows = Object.entries(result.relays).map(([url, status]) => [
    names.get(url) ?? '',
    status.events,
    downloaded.get(url) ?? 0,
    status.requests,
    outcome(status),
  ])
  console.log(table(['Relay', 'Events', 'Downloaded', 'REQs', 'Status and evidence'], rows))
}
