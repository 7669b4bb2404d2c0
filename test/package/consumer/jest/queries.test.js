const { RelayPool, report } = require('rx-eose')
const { memoryStore } = require('rx-eose/store')
const { inMemory, signedEvents, storeConformance, TestRelay, testAuthor, unsignedEvents } = require('rx-eose/testing')
const { lastValueFrom } = require('rxjs')

async function query(relay, poolOptions, options) {
  const pool = new RelayPool(poolOptions)
  const { relays } = await lastValueFrom(pool.query([relay.url], { kinds: [1] }, options).pipe(report()))
  pool.close()
  await relay.close()
  return relays[relay.url]
}

test.each(Object.keys(require('rx-eose/package.json').exports))('%s loads', (entry) => {
  expect(Object.keys(require(`rx-eose${entry.slice(1)}`))).not.toEqual([])
})

test.each([1, 2])('query %i verifies what it reads', async () => {
  const events = [...(await signedEvents(30)), ...unsignedEvents(1, { content: 'forged' })]
  const relay = new TestRelay({ events })
  expect(await query(relay, inMemory([relay]))).toMatchObject({ events: 30, rejected: 1 })
})

test('an event too large for wasm is verified', async () => {
  const relay = new TestRelay({ events: await signedEvents(1, { content: 'x'.repeat(300_000) }) })
  expect(await query(relay, inMemory([relay]))).toMatchObject({ state: 'complete', events: 1 })
})

test('a query signs in and reconciles on loopback', async () => {
  const relay = new TestRelay({ events: await signedEvents(30), auth: {}, negentropy: 'answers' })
  await relay.listen()
  const status = await query(relay, { signer: testAuthor(1) }, { reconcile: true })
  expect(status).toMatchObject({ evidence: 'reconciled', events: 30, authenticatedAs: testAuthor(1).pubkey })
  expect(relay.infoRequests).toBe(1)
})

test('a query runs on fake timers', async () => {
  jest.useFakeTimers()
  const relay = new TestRelay({ events: unsignedEvents(250), cap: 100, latencyMs: 1000 })
  const status = query(relay, { ...inMemory([relay]), verify: false })
  await jest.advanceTimersByTimeAsync(60_000)
  jest.useRealTimers()
  expect(await status).toMatchObject({ state: 'complete', events: 250 })
})

test('a store checks an event, and passes the suite', async () => {
  const store = memoryStore()
  await store.add((await signedEvents(1))[0])
  expect(await store.query({})).toHaveLength(1)
  for (const { run } of storeConformance({ seeds: [1] })) await run(memoryStore())
})
