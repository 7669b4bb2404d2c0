import { verifyEvent } from 'nostr-tools/pure'
import { signedEvents } from 'rx-eose/testing'
import { lastValueFrom, toArray } from 'rxjs'
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { MAX_BACKLOG } from '../../src/ledger/next'
import { startHelper } from '../../src/verify/helper'
import { LocalCheck } from '../../src/verify/local'
import { LARGE_JOB, Scheduler } from '../../src/verify/scheduler'
import { startThreads } from '../../src/verify/threads'
import { idsOf, setUp } from '../support/harness'

let events = []
beforeAll(async () => {
  events = await signedEvents(LARGE_JOB + 100)
})
afterEach(() => vi.restoreAllMocks())

const never = () => false
const forgeries = (event) => [
  { ...event, sig: events.at(-1).sig },
  { ...event, content: 'altered' },
  { ...event, tags: [['t', 'added']] },
  { ...event, pubkey: event.pubkey.toUpperCase() },
  { ...event, sig: event.sig.replace(/0(?=(..)*$)/, 'z') },
]

async function read(relays, poolOptions = {}, filter = {}) {
  const { pool, urls } = setUp(relays, { verify: true, ...poolOptions })
  const messages = await lastValueFrom(pool.query(urls, filter, { seen: true }).pipe(toArray()))
  const { report } = messages.at(-1)
  return {
    messages,
    report,
    statuses: urls.map((url) => report.relays[url]),
    got: messages.flatMap(({ event }) => event ?? []),
  }
}

describe('in a query', () => {
  test.each([
    ['together', [0, 0, 0], {}],
    ['one after another', [0, 30, 60], {}],
    ['under a limit', [0, 0, 30], { limit: 120 }],
  ])('an event is verified once when its copies come %s', async (_, latencies, filter) => {
    const verify = vi.fn(async () => true)
    const { got, statuses } = await read(
      latencies.map((latencyMs) => ({ events: events.slice(0, 250), cap: 100, hints: false, latencyMs })),
      { verify },
      filter,
    )
    const checked = idsOf(verify.mock.calls.flat())
    expect(checked).toEqual([...new Set(checked)])
    expect(checked).toEqual(expect.arrayContaining(idsOf(got)))
    expect(statuses.map((status) => status.events)).toEqual(Array(3).fill(filter.limit ?? 250))
  })

  test.each([
    ['before', 0, 40],
    ['with', 0, 0],
    ['after', 100, 0],
  ])('a forged copy that comes %s the real one neither hides it nor counts', async (_, forgerMs, honestMs) => {
    const real = events.slice(0, 4)
    const forged = real.map((event, index) => forgeries(event)[index])
    const { got, statuses, messages } = await read([
      { events: forged, latencyMs: forgerMs },
      { events: real, latencyMs: honestMs },
    ])
    expect(got).toEqual(real)
    expect(statuses).toMatchObject([
      { events: 0, rejected: 4 },
      { events: 4, rejected: 0 },
    ])
    expect(messages.filter(({ type }) => type === 'seen')).toEqual([])
  })

  test('a verify function that throws is no proof of a forgery', async () => {
    const { statuses } = await read(
      { events: events.slice(0, 5) },
      { verify: () => Promise.reject(new Error('no memory')) },
    )
    expect(statuses).toMatchObject([
      { state: 'incomplete', reason: 'aborted', detail: expect.stringContaining('no memory'), gaps: [{ filter: {} }] },
    ])
  })

  test('paging runs ahead of the signatures, but not without bound', async () => {
    const many = Array.from({ length: 20_000 }, (_, index) => ({
      ...events[0],
      id: index.toString(16).padStart(64, '0'),
      created_at: 1e9 - index,
    }))
    const verify = vi.fn(() => new Promise(() => {}))
    const { pool, urls, relay } = setUp({ events: many }, { verify })
    pool.query(urls, {}).subscribe()
    await vi.waitFor(() => expect(verify.mock.calls.length).toBeGreaterThanOrEqual(MAX_BACKLOG), 10_000)
    await vi.waitFor(() => expect(relay.subscriptions).toBe(0), 10_000)
    expect(verify.mock.calls.length).toBeLessThanOrEqual(MAX_BACKLOG + 6 * 500)
  })
})

describe('the default verifier', () => {
  const scheduler = (...settings) => {
    const verifier = new Scheduler(...settings)
    onTestFinished(() => verifier.close())
    return verifier
  }

  test('it agrees with nostr-tools on forgeries, and leaves no mark on an event', async () => {
    const mixed = events.slice(0, 8).flatMap((event) => [event, ...forgeries(event)])
    expect(await scheduler().verify(mixed, never)).toEqual(mixed.map((event) => verifyEvent({ ...event })))
    expect(mixed.flatMap(Object.getOwnPropertySymbols)).toEqual([])
  })

  test('an event too large for wasm is still judged, and does not break the next', async () => {
    const [large] = await signedEvents(1, { content: '€'.repeat(700_000) })
    expect(await scheduler().verify([large, forgeries(large)[0], events[0]], never)).toEqual([true, false, true])
  })

  test('in Node, helpers start only for a backlog', async () => {
    const start = vi.fn(async () => [])
    const verifier = scheduler(start)
    for (let from = 0; from < events.length; from += 100) await verifier.verify(events.slice(from, from + 100), never)
    expect(start).not.toHaveBeenCalled()
    await verifier.verify(events, never)
    expect(start).toHaveBeenCalledOnce()
  })

  test.each(['beside', 'instead'])('in a browser, a first screen loads no wasm and no worker: %s', async (role) => {
    const local = new LocalCheck(true)
    const hasten = vi.spyOn(local, 'hasten')
    const start = vi.fn(async () => [])
    const verifier = scheduler(start, role, local)
    const screen = [...events.slice(0, 24), forgeries(events[0])[0]]
    expect(await verifier.verify(screen, never)).toEqual([...Array(24).fill(true), false])
    expect([hasten, start].flatMap(({ mock }) => mock.calls)).toEqual([])

    expect(await verifier.verify(events, never)).toEqual(events.map(() => true))
    expect(hasten).toHaveBeenCalled()
    expect(start).toHaveBeenCalledOnce()
  })

  test('the work does not wait for wasm or a worker that is slow to load', async () => {
    const local = new LocalCheck(true)
    const pending = () => new Promise(() => {})
    vi.spyOn(local, 'hasten').mockImplementation(pending)
    const job = [events[0], ...Array(LARGE_JOB).fill(forgeries(events[0])[1])]
    for (const role of ['beside', 'instead']) {
      expect(await scheduler(pending, role, local).verify(job, never)).toEqual(job.map((event) => event === events[0]))
    }
  })

  test('a check that throws fails its own job, and holds up no other', async () => {
    const local = new LocalCheck()
    vi.spyOn(local, 'check').mockImplementationOnce(() => {
      throw new Error('half loaded')
    })
    const verifier = scheduler(undefined, 'beside', local)
    await expect(verifier.verify([events[0]], never)).rejects.toThrow('half loaded')
    expect(await verifier.verify([events[0]], never)).toEqual([true])
  })

  test('a real thread judges events, and one that is stopped mid-job loses none', async () => {
    vi.spyOn(process.getBuiltinModule('node:os'), 'availableParallelism').mockReturnValue(2)
    const helper = await startThreads()[0]
    expect(await helper.check([events[0], forgeries(events[0])[0]])).toEqual([true, false])
    const job = [...events.slice(0, 300), forgeries(events[0])[1]]
    const { check } = helper
    const stopped = vi.spyOn(helper, 'check').mockImplementation((batch) => {
      queueMicrotask(helper.stop)
      return check(batch)
    })
    const verdicts = scheduler(async () => [Promise.resolve(helper)], 'instead').verify(job, never)
    expect(await verdicts).toEqual([...Array(300).fill(true), false])
    expect(stopped).toHaveBeenCalled()
  })

  test('a helper that cannot start loses nothing', async () => {
    const stillborn = () =>
      startHelper((onMessage) => {
        queueMicrotask(() => onMessage('failed'))
        return { post() {}, terminate() {} }
      })
    expect(await scheduler(async () => [stillborn()], 'instead').verify(events, never)).toEqual(events.map(() => true))
  })
})
