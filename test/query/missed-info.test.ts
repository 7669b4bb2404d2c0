/** Without its name, strfry's hidden events look like the end of history. A store must not make that last. */
import { memoryStore } from 'rx-eose/store'
import { inMemory, TestRelay, testAuthor } from 'rx-eose/testing'
import { expect, test } from 'vitest'
import { strfry } from '../support/deployed'
import { hex, notes } from '../support/fixtures'
import { expectComplete, pass, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const filter = { authors: [testAuthor().pubkey], until: T }
const hidden = notes(520, { kind: 4, tags: [['p', hex(1)]], newest: T - 100 })
const served = [...notes(5), ...notes(30, { newest: T - 90_000 })]

const answering = (status) => async () => new Response('', { status })
const hanging = () => new Promise(() => {})

/** One pool and one store. The first request for NIP-11 is answered by `firstFetch`. */
function start(events, firstFetch, poolOptions = {}) {
  const relay = new TestRelay({ ...strfry, events })
  const transport = inMemory([relay])
  const fetches = [firstFetch]
  const fetch = (url, init) => (fetches.shift() ?? transport.fetch)(url, init)
  const { pool } = setUp([], { ...transport, fetch, verify: () => true, idleMs: 1000, ...poolOptions })
  const store = memoryStore()
  return {
    read: () => watch(pool.query([relay.url], filter, { store })).until(),
    isClaimed: async () => (await store.coverage(filter, { relay: relay.url })).covered.length > 0,
    store,
  }
}

test.each([
  ['does not come in time', hanging, {}],
  ['is answered with 503', answering(503), {}],
  ['is answered with 429', answering(429), {}],
  ['does not come, and the socket closes at once', hanging, { idleMs: 1 }],
])('what was read while NIP-11 %s is read again', async (_, firstFetch, poolOptions) => {
  const { read, isClaimed, store } = start([...hidden, ...served], firstFetch, poolOptions)
  await read()
  expect(await isClaimed()).toBe(false)
  expect(await store.query(filter)).not.toEqual([])

  await pass(5000)
  expectComplete(await read(), served)
  expect(await isClaimed()).toBe(true)
})

test('a later query on the same connection claims nothing either', async () => {
  const { read, isClaimed } = start([...hidden, ...served], answering(503))
  await read()
  await read()
  expect(await isClaimed()).toBe(false)
})

test.each([
  ['has no document', answering(404)],
  ['does not allow other origins', () => Promise.reject(new TypeError('Failed to fetch'))],
])('a relay that %s is remembered', async (_, firstFetch) => {
  const { read, isClaimed } = start(served, firstFetch)
  expectComplete(await read(), served)
  expect(await isClaimed()).toBe(true)
})
