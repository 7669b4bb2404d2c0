import { lastValueFrom, type Observable, of } from 'rxjs'
import { expect, test } from 'vitest'
import { audit, count, events, iterate, outbox, RelayPool, timeline, workerVerifier } from '../../src'

// No relay is listed, so nothing is dialled.
const pool = new RelayPool()
const query = (options: unknown) => pool.query([], {}, options as never)
const urls = of('relay') as Observable<never>
const bare = of({ type: 'event', event: {} }) as Observable<never>

test.each<[string, () => unknown]>([
  ['orderd is no option: use confirmFinish, reconcile, seen, ordered', () => lastValueFrom(query({ orderd: true }))],
  ['limit is no option', () => lastValueFrom(query({ limit: 5 }))],
  ['patienceMs needs ordered', () => lastValueFrom(query({ patienceMs: 5 }))],
  ['signal must be an AbortSignal', () => lastValueFrom(query({ signal: new AbortController() }))],
  ['options must be an object', () => lastValueFrom(query(null))],
  ['options must be an object', () => new RelayPool([] as never)],
  ['options must be an object', () => iterate(pool, [], {}, null as never).next()],
  ['timeout is no option', () => new RelayPool({ timeout: 5 } as never)],
  ['auth must be', () => new RelayPool({ auth: null as never })],
  ['fallbacks is no option', () => outbox(pool, { fallbacks: [] } as never)],
  ['pool must be a RelayPool', () => outbox([] as never)],
  ['id is no option', () => workerVerifier({ id: '' } as never)],
  ['demand is set by the loop', () => iterate(pool, [], {}, { demand: of(5) } as never).next()],
  ['the source must be a pool', () => iterate([] as never, [], {}).next()],
  ['the source must emit relays', () => lastValueFrom(urls.pipe(count({})))],
  ['the source must emit relays', () => lastValueFrom(urls.pipe(audit({})))],
  ['timeline needs messages', () => lastValueFrom((bare.pipe(events()) as Observable<never>).pipe(timeline()))],
])('a mistake is named: %s', async (message, act) => {
  await expect(async () => act()).rejects.toThrow(`rx-eose: ${message}`)
})

test('an undefined option, and patience with order switched off, are no mistakes', async () => {
  const last = await lastValueFrom(query({ other: undefined, ordered: false, patienceMs: 5 }))
  expect(last.type).toBe('report')
})
