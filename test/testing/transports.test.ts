import { Relay, useWebSocketImplementation } from 'nostr-tools/relay'
import { describe, expect, it, vi } from 'vitest'
import { WebSocket } from 'ws'
import { inMemory, signedEvents, TestRelay, unsignedEvents } from '../../src/testing'
import { authEvent, brief, Client, connected, NEWEST, start, TRANSPORTS } from './client'

const events = unsignedEvents(5)
const later = unsignedEvents(2, { newest: NEWEST + 10 })

describe.each(TRANSPORTS)('over %s', (transport) => {
  it('serves a page, then live events until CLOSE, and keeps count', async () => {
    const { relay, client } = await connected({ events, cap: 2 }, transport)
    expect(await client.req({ kinds: [1] })).toEqual([0, 1, 'EOSE ["more"]'])
    expect(await client.req({ kinds: [7] })).toEqual(['EOSE ["finish"]'])
    relay.publish(...later.slice(0, 1), ...events)
    expect(await client.ask('CLOSE', 's1')).toEqual([['EVENT', 's1', later[0]]])
    relay.publish(...later)
    expect(await client.drain()).toEqual([])
    expect(relay.events).toEqual([...later, ...events])
    expect(relay.requests).toEqual([[{ kinds: [1] }], [{ kinds: [7] }]])
    expect(relay.received).toContainEqual(['CLOSE', 's1'])
    expect([relay.subscriptions, relay.peakSubscriptions, relay.sockets, relay.connections]).toEqual([1, 2, 1, 1])
    client.socket.close()
    await vi.waitFor(() => expect([relay.subscriptions, relay.sockets]).toEqual([0, 0]))
  })

  it.each([
    ['cut', 1006, 0],
    ['cut', 1006, 5],
    ['disconnect', 1000, 5],
  ] as const)('delivers what came before a %s (code %i, latency %i)', async (action, code, latencyMs) => {
    const faults = [{ on: 1, do: action, afterEvents: 400 }]
    const { client, connect } = await connected({ events: unsignedEvents(450), faults, latencyMs }, transport)
    expect(await client.req({})).toEqual([...Array(400).keys()])
    expect(client.closeCode).toBe(code)
    expect(await (await connect()).req({})).toHaveLength(451)
  })

  it('ends subscriptions and sockets on demand', async () => {
    const { relay, client, connect } = await connected({}, transport)
    await client.req({})
    relay.closeSubscriptions('error: restarting')
    relay.broadcast(['NOTICE', 'bye'])
    relay.disconnect()
    await client.until(() => false)
    expect([brief(client.frames), client.closeCode]).toEqual([['CLOSED error: restarting', 'NOTICE bye'], 1001])
    const second = await connect()
    relay.cut()
    await second.until(() => false)
    expect([second.closeCode, relay.sockets]).toEqual([1006, 0])
  })

  it('goes down and comes up', async () => {
    const { relay, connect, info } = await connected({}, transport)
    relay.down()
    expect((await connect()).opened).toBe(false)
    await expect(info()).rejects.toThrow('fetch failed')
    relay.up()
    expect((await connect()).opened).toBe(true)
    expect([relay.connections, relay.connectionAttempts]).toEqual([2, 3])
  })

  it('freezes open sockets and serves new ones', async () => {
    const { relay, client, connect } = await connected({}, transport)
    await client.req({})
    relay.freeze()
    client.send('REQ', 'lost', {})
    relay.publish(...later)
    expect(await (await connect()).req({})).toEqual([0, 1, 'EOSE ["finish"]'])
    expect([client.frames, client.closeCode, relay.sockets]).toEqual([[], undefined, 2])
  })

  it('stalls a handshake until the relay closes', async () => {
    const { relay, dial } = await start({ connect: 'stall' }, transport)
    const client = dial()
    await vi.waitFor(() => expect(relay.connectionAttempts).toBe(1))
    expect(client.closeCode).toBeUndefined()
    await relay.close()
    await client.until(() => false)
    expect([client.opened, client.closeCode]).toEqual([false, 1006])
  })

  it('can leave a close unanswered', async () => {
    const { relay, client, connect } = await connected({ ignoresClose: true }, transport)
    client.socket.close()
    await (await connect()).drain()
    expect([client.closeCode, relay.sockets]).toEqual([undefined, 2])
    client.socket.terminate?.()
    await vi.waitFor(() => expect(relay.sockets).toBe(1))
  })

  it('closes the socket on a frame that is too long in bytes', async () => {
    const { client } = await connected({ maxMessageBytes: 60 }, transport)
    expect(await client.req({ search: 'e'.repeat(25) })).toEqual(['EOSE ["finish"]'])
    expect([await client.req({ search: 'é'.repeat(25) }), client.closeCode]).toEqual([[], 1009])
  })

  it('floods until the client sends CLOSE', async () => {
    const { relay, client } = await connected({ events, faults: [{ on: 1, do: 'event-flood' }] }, transport)
    client.send('REQ', 'a', {})
    await client.until(() => client.frames.length > 1000)
    expect(new Set(brief(await client.ask('CLOSE', 'a')))).toEqual(new Set([0, 1, 2, 3, 4]))
    expect([await client.drain(), relay.subscriptions]).toEqual([[], 0])
  })

  it('accepts an AUTH that names its address', async () => {
    const { relay, client } = await connected({ events, auth: {} }, transport)
    const [[, challenge]] = (await client.drain()) as [[string, string]]
    await client.ask('AUTH', await authEvent(relay.url, challenge))
    expect(await client.req({ limit: 1 })).toEqual([0, 'EOSE ["more"]'])
  })

  it('serves NIP-11 to any origin', async () => {
    const { relay, info } = await start({ info: { limitation: { max_limit: 9 } } }, transport)
    const response = await info()
    expect(response.headers.get('access-control-allow-origin')).toBe('*')
    expect(await response.json()).toMatchObject({ supported_nips: [1, 11, 45, 50, 67], limitation: { max_limit: 9 } })
    relay.configure({ hints: false, auth: {}, count: 'silent', negentropy: 'answers' })
    expect((await (await info()).json()).supported_nips).toEqual([1, 11, 42, 50, 77])
    expect(relay.infoRequests).toBe(2)
  })

  it('spoils NIP-11', async () => {
    const { relay, info } = await start({ infoFault: 'missing' }, transport)
    expect((await info()).status).toBe(404)
    relay.configure({ infoFault: 'html' })
    expect(await (await info()).text()).toMatch(/^<!doctype/)
    relay.configure({ infoFault: 'huge' })
    expect((await (await info()).text()).length).toBeGreaterThan(16_000_000)
    relay.configure({ infoFault: 'never' })
    await expect(info(AbortSignal.timeout(20))).rejects.toMatchObject({ name: 'TimeoutError' })
  })
})

describe('in memory', () => {
  it('gives each relay its own address, and reaches no other', async () => {
    const relays = [new TestRelay(), new TestRelay(), new TestRelay({ url: 'wss://named.test/inbox' })]
    expect(new Set(relays.map((relay) => relay.url)).size).toBe(3)
    const network = inMemory(relays)
    const known = new Client(new network.WebSocket('wss://NAMED.test/inbox/'))
    const unknown = new Client(new network.WebSocket('wss://named.test/'))
    await unknown.until(() => false)
    expect([known.opened, unknown.opened, unknown.closeCode]).toEqual([true, false, 1006])
    await expect(network.fetch('https://named.test/', {})).rejects.toThrow('fetch failed')
  })
})

describe('on loopback', () => {
  it('does not disturb a client that does not know the hint', async () => {
    const signed = await signedEvents(12)
    const { relay } = await start({ events: signed, cap: 10 }, 'loopback')
    useWebSocketImplementation(WebSocket)
    const client = await Relay.connect(relay.url)
    const read = (until: number): Promise<string[]> =>
      new Promise((resolve) => {
        const ids: string[] = []
        // Longer than the test may run, so that only a real EOSE ends the wait.
        const eoseTimeout = 600_000
        client.subscribe([{ until }], { eoseTimeout, onevent: ({ id }) => ids.push(id), oneose: () => resolve(ids) })
      })
    expect([...(await read(NEWEST)), ...(await read(NEWEST - 10))]).toEqual(signed.map(({ id }) => id))
    client.close()
  })

  it('reports a port in use, and takes it once it is free', async () => {
    const { relay: first } = await start({}, 'loopback')
    const { relay: second } = await start({})
    const port = Number(new URL(first.url).port)
    await expect(second.listen(port)).rejects.toThrow('EADDRINUSE')
    await first.close()
    expect(await second.listen(port)).toBe(first.url)
  })
})
