import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { unsignedEvents } from '../../src/testing'
import { brief, connected, start } from './client'

const events = unsignedEvents(2)
const FINISH = 'EOSE ["finish"]'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

describe('under fake timers', () => {
  it('takes one latency for the handshake and one for an answer, and keeps order when it drops', async () => {
    const { relay, dial } = await start({ events, latencyMs: 100 })
    const client = dial()
    await vi.advanceTimersByTimeAsync(99)
    expect(client.opened).toBe(false)
    await vi.advanceTimersByTimeAsync(1)
    client.send('REQ', 'a', {})
    await vi.advanceTimersByTimeAsync(99)
    expect(client.frames).toEqual([])
    relay.configure({ latencyMs: 0 })
    relay.broadcast(['NOTICE', 'last'])
    await vi.advanceTimersByTimeAsync(1)
    expect(brief(client.frames)).toEqual([0, 1, FINISH, 'NOTICE last'])
  })

  it('delays and drips a page', async () => {
    const { client } = await connected({
      events,
      faults: [
        { on: 1, do: 'delay', ms: 500 },
        { on: 1, do: 'drip', everyMs: 1000 },
      ],
    })
    client.send('REQ', 'a', {})
    await vi.advanceTimersByTimeAsync(2499)
    expect(brief(client.frames)).toEqual([0])
    await vi.advanceTimersByTimeAsync(1)
    expect(brief(client.frames)).toEqual([0, 1, FINISH])
  })

  it('serves a slow NIP-11 document that can be read', async () => {
    const { info } = await start({ infoFault: { delayMs: 3000 } })
    const read = vi.fn()
    const done = info().then((response) => response.json().then(read))
    await vi.advanceTimersByTimeAsync(2999)
    expect(read).not.toHaveBeenCalled()
    await vi.advanceTimersByTimeAsync(1)
    await done
    expect(read).toHaveBeenCalledWith(expect.objectContaining({ name: 'TestRelay' }))
  })

  it('limits the rate of filters, after a burst', async () => {
    const { client } = await connected({ rateLimit: { burst: 2, max: 1, perMs: 1000, do: 'closed', reason: 'slow' } })
    expect([await client.req({}, {}), await client.req({})]).toEqual([[FINISH], ['CLOSED slow']])
    await vi.advanceTimersByTimeAsync(1000)
    expect([await client.req({}), await client.req({})]).toEqual([[FINISH], ['CLOSED slow']])
  })

  it('drops any message past a limit on messages', async () => {
    const rateLimit = { max: 1, perMs: 1000, counts: 'messages', do: 'notice', text: 'slow' } as const
    const { relay, client } = await connected({ rateLimit })
    client.send('REQ', 'a', {})
    client.send('CLOSE', 'a')
    await vi.advanceTimersByTimeAsync(0)
    expect([brief(client.frames), relay.subscriptions]).toEqual([[FINISH, 'NOTICE slow'], 1])
  })

  it.each([{ do: 'event-flood', of: 'new-events' }, { do: 'challenge-flood' }] as const)(
    'keeps up %j, and leaves no timer once closed',
    async (action) => {
      const { relay, client } = await connected({ events, faults: [{ on: 1, ...action }] })
      client.send('REQ', 'a', {})
      await vi.advanceTimersByTimeAsync(10)
      expect(new Set(brief(client.frames)).size).toBeGreaterThan(2000)
      await relay.close()
      expect(vi.getTimerCount()).toBe(0)
    },
  )
})
