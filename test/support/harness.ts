import { type PoolOptions, type QueryMessage, type QueryOptions, RelayPool } from 'rx-eose'
import { inMemory, TestRelay, type TestRelayOptions } from 'rx-eose/testing'
import type { Observable } from 'rxjs'
import { afterEach, beforeEach, expect, onTestFinished, vi } from 'vitest'
import { matcher } from '../../src/protocol/filter'

/** The `created_at` of the newest event in a default history. */
export const T = 1_700_000_000
/** Where the virtual clock starts, in Unix seconds. */
export const NOW = 1_800_000_000

export const now = () => Math.floor(Date.now() / 1000)
export const idsOf = (events) => events.map(({ id }) => id)
export const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms)

/** Puts each test of the file on a virtual clock, with seeded jitter. */
export function useVirtualTime() {
  beforeEach(() => {
    vi.useFakeTimers({
      now: NOW * 1000,
      toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate', 'Date'],
    })
    let seed = 1
    vi.spyOn(Math, 'random').mockImplementation(() => {
      seed = (seed * 48_271) % 2_147_483_647
      return seed / 2_147_483_647
    })
  })
  afterEach(() => {
    vi.useRealTimers()
    vi.restoreAllMocks()
  })
}

/** A pool over in-memory relays. It does not verify unless told to. */
export function setUp(relayOptions: TestRelayOptions | TestRelayOptions[], poolOptions: PoolOptions = {}) {
  const relays = [relayOptions].flat().map((options) => new TestRelay(options))
  const pool = new RelayPool({ verify: false, ...inMemory(relays), ...poolOptions })
  onTestFinished(() => pool.close())
  return { pool, relays, relay: relays[0], urls: relays.map(({ url }) => url), url: relays[0]?.url }
}

/** Subscribes, and keeps all that the stream emits. */
export function watch<Message extends QueryMessage>(stream: Observable<Message>) {
  const seen = {
    messages: [] as Message[],
    events: [],
    reports: [],
    checkpoints: [],
    /** Each relay's latest status. */
    statuses: {},
    isDone: false,
    error: undefined,
    get report() {
      return seen.reports.at(-1)
    },
    /** The latest status of the first relay. */
    get status() {
      return Object.values(seen.statuses)[0]
    },
    stop: () => subscription.unsubscribe(),
    /** Runs the virtual clock until `holds`, by default until the stream has ended. */
    async until(holds = () => seen.isDone, limitMs = 3_600_000) {
      const start = Date.now()
      await pass(0)
      while (!holds()) {
        if (seen.error) throw seen.error
        if (Date.now() - start > limitMs)
          throw new Error(`still waiting after ${limitMs} ms: ${JSON.stringify(seen.statuses)}`)
        if (vi.getTimerCount() > 0) await vi.advanceTimersToNextTimerAsync()
        else await pass(1000)
        // Lazy modules load in real time, in which the virtual clock must not run on.
        await vi.dynamicImportSettled()
      }
      return seen
    },
  }
  const subscription = stream.subscribe({
    next(message) {
      seen.messages.push(message)
      if (message.type === 'event') seen.events.push(message.event)
      if (message.type === 'report') seen.reports.push(message.report)
      if (message.type === 'checkpoint') seen.checkpoints.push(message.checkpoint)
      if (message.type === 'status') seen.statuses[message.relay] = message.status
    },
    error: (error) => {
      seen.error = error
    },
    complete: () => {
      seen.isDone = true
    },
  })
  return seen
}

/** Runs one query to its end. */
export async function query(
  relayOptions: TestRelayOptions | TestRelayOptions[],
  filters: unknown = { kinds: [1] },
  options: QueryOptions = {},
  poolOptions: PoolOptions = {},
) {
  const context = setUp(relayOptions, poolOptions)
  const start = Date.now()
  const seen = await watch(context.pool.query(context.urls, filters, options)).until()
  return Object.assign(seen, context, { elapsedMs: Date.now() - start })
}

/** Exactly these events, each once, and a report that says so. */
export function expectComplete(result, events) {
  expect(idsOf(result.events).sort()).toEqual(idsOf(events).sort())
  expect(result.report).toMatchObject({ complete: true })
}

/** The first relay is `incomplete` for this reason, and each of `events` was delivered or is in a gap. */
export function expectHonest(result, events, reason) {
  expect(result.status).toMatchObject({ state: 'incomplete', reason })
  expect(result.report.complete).toBe(false)
  const got = new Set(idsOf(result.events))
  const gaps = Object.values(result.report.relays).flatMap(({ gaps = [] }) => gaps.map(({ filter }) => matcher(filter)))
  expect(idsOf(events.filter((event) => !got.has(event.id) && !gaps.some((matches) => matches(event))))).toEqual([])
}
