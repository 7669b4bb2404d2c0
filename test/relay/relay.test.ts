import { RelayPool } from 'rx-eose'
import { describe, expect, test, vi } from 'vitest'
import { expectReleased, notes, range, record } from '../support/fixtures'
import { expectComplete, expectHonest, pass, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const events = notes(3)
const types = ({ values }) => values.map(({ type }) => type)

describe('RelayPool', () => {
  test('opens nothing until a request is subscribed to', async () => {
    const { pool, relay, url } = setUp({}, { verify: true })
    pool.query([url], {})
    pool.relay(url).req({})
    record(pool.relays([url]))
    record(pool.relay(url).state$)
    record(pool.relay(url).messages$)
    expect(vi.getTimerCount()).toBe(0)
    await pass(1000)
    expect([relay.connectionAttempts, relay.infoRequests]).toEqual([0, 0])
  })

  test('all queries and all spellings share one socket and one NIP-11 request', async () => {
    const { pool, relay } = setUp({ events, url: 'wss://a.test/' })
    const spellings = ['a.test', 'https://a.test', 'WSS://A.TEST/']
    for (const run of [spellings, ...spellings.map((url) => [url])].map((urls) => watch(pool.query(urls, {})))) {
      expectComplete(await run.until(), events)
      expect(Object.keys(run.report.relays)).toEqual(['wss://a.test/'])
    }
    expect([relay.connections, relay.infoRequests]).toEqual([1, 1])
  })

  test('keeps a socket for idleMs, and opens another on demand', async () => {
    const { pool, relay, url } = setUp({ events }, { idleMs: 500 })
    const states = record(pool.relay(url).state$)
    for (const pause of [499, 499, 500, 0]) {
      expectComplete(await watch(pool.query([url], {})).until(), events)
      await pass(pause)
    }
    pool.close()
    expect(states.values).toEqual(['idle', 'connecting', 'open', 'idle', 'connecting', 'open', 'closed'])
    expect(states.isDone).toBe(true)
    await expectReleased(relay)
  })

  const busyRelays = [
    ['a stalled handshake', { connect: 'stall' }],
    ['a pause between retries', { connect: 'down' }],
    ['a stalled page', { faults: [{ on: 'every', do: 'stall', afterEvents: 1 }] }],
    ['a rate limit', { faults: [{ on: 'every', do: 'closed', reason: 'rate-limited: wait' }] }],
    ['a wait for a challenge', { auth: { challenge: 'never' } }],
    ['a wait for the signer', { auth: {} }],
    ['a wait for NIP-11', { events: notes(30), infoFault: 'never' }],
    ['a relay that ignores the close', { ignoresClose: true, faults: [{ on: 'every', do: 'silence' }] }],
  ]
  const signer = { signEvent: () => new Promise(() => {}) }

  test.each(busyRelays)('close() during %s gives a report and leaves nothing', async (_, behaviour) => {
    const { pool, relay, urls } = setUp({ events, ...behaviour }, { signer })
    const run = watch(pool.query(urls, {}))
    await pass(400)
    pool.close()
    await pass(500)
    expect([run.isDone, relay.sockets, vi.getTimerCount()]).toEqual([true, 0, 0])
    expectHonest(run, events, 'aborted')
  })

  test.each(busyRelays)('unsubscribing during %s leaves nothing', async (_, behaviour) => {
    const { pool, relay, urls } = setUp({ events, ...behaviour }, { signer })
    const run = watch(pool.query(urls, {}))
    await pass(400)
    run.stop()
    await expectReleased(relay)
  })

  test('a closed pool refuses new work, and can be closed again', async () => {
    const { pool, relay, url } = setUp({})
    const held = pool.relay(url)
    pool.close()
    pool.close()
    const [late, req] = [record(pool.query([url], {})), record(held.req({}))]
    await pass(0)
    expect(late.error.message).toMatch(/pool is closed/)
    expect(req).toMatchObject({ values: [{ type: 'FAILED', reason: 'aborted' }], isDone: true })
    expect(relay.connectionAttempts).toBe(0)
  })

  test.each([
    [{ timeoutMs: 0 }, /timeoutMs must be/],
    [{ timeoutMs: Infinity }, /timeoutMs must be/],
    [{ idleMs: '5' }, /idleMs must be/],
    [{ auth: 'always' }, /auth must be/],
    [{ auth: { 'a.test': true } }, /auth must be/],
    [{ signer: {} }, /signer must have/],
    [{ verify: 'no' }, /verify must be/],
  ])('options %j are a mistake', (options, message) => {
    expect(() => new RelayPool(options)).toThrow(message)
  })

  test('a WebSocket that throws makes the relay unreachable', async () => {
    class Forbidden {
      constructor() {
        throw new Error('mixed content')
      }
    }
    const { pool, urls } = setUp({}, { WebSocket: Forbidden })
    const { status } = await watch(pool.query(urls, {})).until()
    expect(status).toMatchObject({ reason: 'unreachable', detail: 'mixed content' })
  })
})

describe('Relay', () => {
  test('req() is cold, shows hints, stays open after EOSE, and sends CLOSE', async () => {
    const { pool, relay, url } = setUp({ events, cap: 2 })
    const req = pool.relay(url).req({ kinds: [1] })
    const [first, second] = [record(req), record(req)]
    await pass(60_000)
    second.stop()
    relay.publish(...notes(1, { newest: T + 1 }))
    await pass(0)
    expect(types(first)).toEqual(['EVENT', 'EVENT', 'EOSE', 'EVENT'])
    expect(first.values[2].hints).toEqual(['more'])
    expect(second.values).toHaveLength(3)
    expect(relay.requests).toEqual([[{ kinds: [1] }], [{ kinds: [1] }]])
    first.stop()
    await expectReleased(relay)
  })

  test.each([
    [
      { do: 'closed', reason: 'blocked: no' },
      { type: 'CLOSED', reason: 'blocked: no' },
    ],
    [{ do: 'cut' }, { type: 'FAILED', reason: 'unreachable' }],
    [{ do: 'silence' }, { type: 'FAILED', reason: 'timeout' }],
    [
      { do: 'notice', text: 'rate limited' },
      { type: 'FAILED', reason: 'refused' },
    ],
  ])('req() ends on %j, with no retry', async (action, last) => {
    const { pool, relay, url } = setUp({ faults: [{ on: 1, ...action }] })
    const req = record(pool.relay(url).req({}))
    await pass(12_000)
    expect(req).toMatchObject({ values: [last], isDone: true })
    expect(relay.requests).toHaveLength(1)
    await expectReleased(relay)
  })

  test('req() sends nothing for an empty list, and errors on a mistake', async () => {
    const { pool, relay, url } = setUp({ events })
    expect(types(record(pool.relay(url).req({ authors: [] })))).toEqual(['EOSE'])
    expect(record(pool.relay(url).req({ kind: 1 })).error).toBeInstanceOf(TypeError)
    await pass(0)
    expect(relay.connectionAttempts).toBe(0)
  })

  test('open req()s leave a query room to page', async () => {
    const { pool, url } = setUp({ events })
    for (const _ of range(20)) record(pool.relay(url).req({}))
    expectComplete(await watch(pool.query([url], {})).until(), events)
  })

  test('messages$ shows every frame, across sockets', async () => {
    const { pool, relay, url } = setUp({ greeting: 'hello' })
    const messages = record(pool.relay(url).messages$)
    for (const _ of range(2)) {
      await watch(pool.query([url], {})).until()
      relay.broadcast('not json')
      await pass(3000)
    }
    expect(types(messages).join(' ')).toBe('NOTICE EOSE invalid NOTICE EOSE invalid')
  })

  test('info$ fetches once, with no socket', async () => {
    const { pool, relay, url } = setUp({ info: { name: 'A' } })
    for (const _ of range(2)) {
      const info = record(pool.relay(url).info$)
      await pass(5000)
      expect(info).toMatchObject({ values: [{ name: 'A' }], isDone: true })
    }
    expect([relay.infoRequests, relay.connectionAttempts, vi.getTimerCount()]).toEqual([1, 0, 0])
  })

  test.each(['missing', 'html', 'huge', 'never'])('info$ is undefined when NIP-11 is %s', async (infoFault) => {
    const { pool, relay, url } = setUp({ infoFault })
    const info = record(pool.relay(url).info$)
    await pass(10_000)
    expect(info).toMatchObject({ values: [undefined], isDone: true })
    await expectReleased(relay)
  })
})
