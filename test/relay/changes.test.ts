import { publish, RelayPool } from 'rx-eose'
import { testAuthor } from 'rx-eose/testing'
import { BehaviorSubject, Subject } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { expectReleased, notes, range, record } from '../support/fixtures'
import { expectComplete, expectHonest, pass, setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const [ann, bob] = [1, 2].map((number) => testAuthor(number))
const [anns, bobs] = [ann, bob].map(({ pubkey }) => notes(5, { kind: 4, tags: [['p', pubkey]] }))
const mailbox = {
  events: [...anns, ...bobs],
  latencyMs: 20,
  auth: { protects: { kinds: [4] } },
  visibility: { allows: ({ kind, tags }, pubkeys) => kind !== 4 || pubkeys.includes(tags[0][1]) },
}
const authsTo = (relay) => relay.received.filter(([verb]) => verb === 'AUTH').map(([, { pubkey }]) => pubkey)
const slow = (ms, answer) => ({
  signEvent: vi.fn((template) => new Promise((resolve) => setTimeout(resolve, ms)).then(() => answer(template))),
})
const dismiss = () => Promise.reject(new Error('dismissed'))

function logIn(first, relayOptions = mailbox, poolOptions = {}) {
  const signer = new BehaviorSubject(first)
  const context = setUp(relayOptions, { signer, ...poolOptions })
  return { ...context, signer, ask: () => watch(context.pool.query(context.urls, { kinds: [4] })) }
}

describe('an observable of signers', () => {
  test('each account reads its own messages, and nobody reads them after logging out', async () => {
    const { signer, ask, relay } = logIn(ann)
    expectComplete(await ask().until(), anns)
    signer.next(bob)
    expectComplete(await ask().until(), bobs)
    signer.next(null)
    const last = await ask().until()
    expect([last.events, last.status.reason]).toEqual([[], 'auth'])
    await expectReleased(relay)
  })

  test('a socket that never signed in is kept, and so is any for the same signer again', async () => {
    const { signer, ask, pool, urls, relay } = logIn(undefined)
    await watch(pool.query(urls, { kinds: [1] })).until()
    signer.next(ann)
    await ask().until()
    signer.next(ann)
    expectComplete(await ask().until(), anns)
    expect([relay.connections, relay.auths]).toEqual([1, 1])
  })

  test.each([
    ['signature', (template) => ann.signEvent(template)],
    ['refusal', dismiss],
  ])("the old signer's late %s counts for nothing", async (_, answer) => {
    const old = slow(1000, answer)
    const { signer, ask, relay } = logIn(old)
    const run = ask()
    await run.until(() => old.signEvent.mock.calls.length > 0)
    signer.next(slow(3000, (template) => bob.signEvent(template)))
    expectComplete(await run.until(), bobs)
    expect(authsTo(relay)).toEqual([bob.pubkey])
  })

  test('a dismissed prompt is forgotten', async () => {
    const { signer, ask } = logIn(slow(10, dismiss))
    expectHonest(await ask().until(), anns, 'auth')
    signer.next(ann)
    expectComplete(await ask().until(), anns)
  })

  test('switching again and again is not held against the relay', async () => {
    const { signer, ask } = logIn(ann)
    const run = ask()
    for (const _ of range(30)) {
      const silent = slow(9000, dismiss)
      signer.next(silent)
      await run.until(() => silent.signEvent.mock.calls.length > 0, 500)
    }
    signer.next(bob)
    expectComplete(await run.until(undefined, 1000), bobs)
  })

  test('under `eager`, a socket that was open before logging in signs in', async () => {
    const { signer, ask } = logIn(undefined, { ...mailbox, auth: { unauthenticated: 'serve' } }, { auth: 'eager' })
    expectComplete(await ask().until(), [])
    signer.next(ann)
    expectComplete(await ask().until(), anns)
  })

  test('a publication goes on, and a plain REQ ends', async () => {
    const { signer, ask, pool, urls, url } = logIn(ann)
    await ask().until()
    const plain = record(pool.relay(url).req({ kinds: [4] }))
    const sent = record(pool.relays(urls).pipe(publish(notes(1)[0])))
    await pass(5)
    signer.next(undefined)
    await pass(1000)
    expect(plain.values).toEqual([{ type: 'FAILED', reason: 'aborted', detail: 'the pool has another signer' }])
    expect(sent.values).toMatchObject([{ state: 'accepted' }])
  })

  test.each([
    ['an error', (signer) => signer.error(new Error('locked')), /signers failed: Error: locked/],
    ['a wrong value', (signer) => signer.next('nsec1secret'), /must have a signEvent method, as in NIP-07\)$/],
  ])('%s logs out, and the status says why', async (_, spoil, detail) => {
    const { signer, ask } = logIn(ann)
    await ask().until()
    spoil(signer)
    const { events, status } = await ask().until()
    expect([events, status.detail]).toEqual([[], expect.stringMatching(detail)])
  })

  test('there is no signer before the first value, and the last one stays', async () => {
    const signer = new Subject()
    const { pool, urls } = setUp(mailbox, { signer })
    expectHonest(await watch(pool.query(urls, { kinds: [4] })).until(), anns, 'auth')
    signer.next(ann)
    signer.complete()
    expectComplete(await watch(pool.query(urls, { kinds: [4] })).until(), anns)
  })

  test('it is let go of on closing, and after a mistake', () => {
    const [right, wrong] = [new BehaviorSubject(ann), new BehaviorSubject({})]
    new RelayPool({ signer: right }).close()
    expect(() => new RelayPool({ signer: wrong })).toThrow(/signer must have a signEvent method/)
    expect([right.observed, wrong.observed]).toEqual([false, false])
  })
})

describe('reconnect', () => {
  const events = notes(5)

  test.each(['down', 'stall'])('ends the wait for a relay that was %s', async (connect) => {
    const { pool, urls, relay } = setUp({ events, connect, latencyMs: 10 })
    const run = watch(pool.query(urls, {}))
    await run.until(() => relay.connectionAttempts === 3)
    await pass(20)
    relay.up()
    pool.reconnect()
    expectComplete(await run.until(undefined, 300), events)
    await expectReleased(relay)
  })

  test('gives back the tries that the outage took', async () => {
    const { pool, urls, relay } = setUp({ events, connect: 'down' })
    const run = watch(pool.query(urls, {}))
    await run.until(() => relay.connectionAttempts === 3)
    await pass(20)
    pool.reconnect()
    await pass(20)
    relay.up()
    expectComplete(await run.until(), events)
  })

  test('keeps a working socket, and a pause that the relay asked for', async () => {
    const { pool, urls, relay } = setUp({
      events,
      onReq: ({ number }) => (number < 5 ? { do: 'closed', reason: 'rate-limited: slow down' } : undefined),
    })
    const run = watch(pool.query(urls, {}))
    await run.until(() => relay.requests.length === 4)
    await pass(10)
    pool.reconnect()
    await pass(1000)
    expect([relay.requests.length, relay.connections]).toEqual([4, 1])
    expectComplete(await run.until(), events)
  })

  test('opens nothing that is not in use', async () => {
    const { pool, url, relay } = setUp({ events })
    pool.relay(url)
    pool.reconnect()
    await pass(100)
    expect(relay.connectionAttempts).toBe(0)
  })
})
