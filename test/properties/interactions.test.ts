import fc from 'fast-check'
import { testAuthor } from 'rx-eose/testing'
import { BehaviorSubject, Subject, tap } from 'rxjs'
import { expect, test, vi } from 'vitest'
import { idsOf, now, pass, setUp, T, useVirtualTime, watch } from '../support/harness'
import { AUTHORS, check, faults, honestRelays, inOrder, matches, matching, PROPERTY_TIMEOUT_MS } from './model'

vi.setConfig({ testTimeout: PROPERTY_TIMEOUT_MS })
useVirtualTime()

const note = (serial, created_at) => ({
  id: (Math.imul(serial, 0x9e3779b1) >>> 0).toString(16).padStart(64, '0'),
  pubkey: AUTHORS[serial % 4],
  created_at,
  kind: serial % 7 === 0 ? 7 : 1,
  tags: [],
  content: '',
  sig: '0'.repeat(128),
})

/** Long enough to be split by time, with holes and crowded seconds on the way. */
const longHistories = (crowd) =>
  fc
    .array(
      fc.tuple(fc.integer({ min: 20, max: 250 }), fc.constantFrom(1, 1, 7, 3000), fc.constantFrom(0, 0, 8, crowd)),
      { minLength: 1, maxLength: 5 },
    )
    .map((stretches) => {
      let time = T
      return stretches
        .flatMap(([length, step, tied]) =>
          Array.from({ length: length + tied }, (_, index) => {
            if (index < length) time -= step
            return time
          }),
        )
        .map((second, index) => note(index + 1, second))
    })

/** Slow, and out of order. */
const verify = ({ id, content }) =>
  new Promise((resolve) => setTimeout(resolve, id.endsWith('0') ? 90 : 0, content !== 'forged'))
/** Relays forge different events, so a forged copy from one meets the real event from another. */
const withForgeries = (events, relay) =>
  events.map((event, place) => (place % 11 === relay ? { ...event, content: 'forged' } : event))
const genuine = (events) => events.filter(({ content }) => content !== 'forged')

const limits = fc.constantFrom(undefined, undefined, 0, 7, 130)
const filterLists = fc.array(
  fc
    .tuple(fc.constantFrom({ kinds: [1] }, { kinds: [1, 7] }, { kinds: [1, 7], authors: AUTHORS.slice(1) }), limits)
    .map(([filter, limit]) => ({ ...filter, limit })),
  { minLength: 1, maxLength: 2 },
)
const newest = (events, wanted) =>
  wanted.flatMap((filter) => inOrder(matching(genuine(events), filter)).slice(0, filter.limit))

function expectOnceAndGenuine({ events }) {
  expect(new Set(idsOf(events)).size).toBe(events.length)
  expect(genuine(events).length).toBe(events.length)
}

test('the promise holds over long histories with limits, faults and slow verification', () =>
  check(
    { numRuns: 25, endOnFailure: true },
    longHistories(60),
    fc.array(fc.tuple(honestRelays, faults), { minLength: 1, maxLength: 2 }),
    filterLists,
    fc.boolean(),
    async (events, specs, wanted, ordered) => {
      const stores = specs.map((_, index) =>
        withForgeries(events, index).filter((_, place) => place % (index + 1) === 0),
      )
      const { pool, urls } = setUp(
        specs.map(([relay, faults], index) => ({ ...relay, faults, events: stores[index] })),
        { verify },
      )
      const result = await watch(pool.query(urls, wanted, { ordered })).until()
      expectOnceAndGenuine(result)
      const got = new Set(idsOf(result.events))
      for (const [index, url] of urls.entries()) {
        const { gaps = [], remaining = [] } = result.report.relays[url]
        // In a crowded second at the end of a limit, any of its events will do.
        const excuses = [
          ...gaps.map(({ filter }) => filter),
          ...remaining.map(({ until }) => ({ since: until, until })),
        ]
        const lost = newest(stores[index], wanted).filter(
          (event) => !got.has(event.id) && !excuses.some((filter) => matches(filter, event)),
        )
        expect(idsOf(lost), JSON.stringify(result.report.relays[url])).toEqual([])
      }
      if (ordered) expect(idsOf(result.events)).toEqual(idsOf(inOrder(result.events)))
      pool.close()
      await pass(5000)
      expect(vi.getTimerCount()).toBe(0)
    },
  ))

const upsets = fc.constantFrom('publish', 'publish', 'cut', 'freeze', 'closed', 'down', 'up', 'relist', 'resume', 'ask')
const steps = fc.array(fc.tuple(upsets, fc.nat(1), fc.constantFrom(0, 7, 60, 400, 20_000, 700_000)), { minLength: 4 })

test('a live query ends up with everything, whatever interrupts it', () =>
  check(
    { numRuns: 15, endOnFailure: true },
    fc.oneof(longHistories(12), longHistories(150)),
    fc.tuple(honestRelays, honestRelays),
    filterLists,
    fc.record({ ordered: fc.boolean(), onDemand: fc.boolean(), auth: fc.constantFrom('', '', 'hint', 'closed') }),
    steps,
    async (events, specs, wanted, { ordered, onDemand, auth }, script) => {
      const stores = specs.map((_, index) => withForgeries(events, index).filter((_, place) => place % 3 !== index))
      const { pool, urls, relays } = setUp(
        specs.map((relay, index) => ({
          ...relay,
          events: stores[index],
          auth: auth && index === 0 ? { unauthenticated: auth } : undefined,
        })),
        { verify, signer: testAuthor(), heartbeatMs: 120_000 },
      )
      const list = new BehaviorSubject(urls)
      const demand = new Subject<number>()
      const feeds = []
      let resume: unknown
      const listen = () => {
        const options = { live: true, checkpoints: true, ordered, resume, demand: onDemand ? demand : undefined }
        feeds.at(-1)?.stop()
        feeds.push(watch(pool.query(list, wanted, options).pipe(tap((each) => (resume = each.checkpoint ?? resume)))))
      }
      listen()
      await pass(150)
      const news = []
      for (const [upset, index, ms] of script) {
        const relay = relays[index]
        if (upset === 'publish') {
          const batch = Array.from({ length: 30 }, (_, each) => note(5000 + news.length + each, now() - each))
          news.push(...batch)
          relay.publish(...batch)
        } else if (upset === 'closed') relay.closeSubscriptions('error: restarting')
        else if (upset === 'relist') list.next(list.value.length > 1 ? [relay.url] : urls)
        else if (upset === 'resume') listen()
        else if (upset === 'ask') demand.next(25)
        else relay[upset]()
        await pass(ms)
      }
      for (const relay of relays) relay.up()
      list.next(urls)
      demand.next(Infinity)
      await pass(600_000)
      await vi.dynamicImportSettled()
      await pass(60_000)

      const { statuses } = feeds.at(-1)
      // NIP-77 lists a forged event too, and the real one then never comes.
      const isFair = ({ reason, filter }) => (reason === 'tie' || filter.ids) && filter.since === filter.until
      const isSettled = ({ state, gaps }) =>
        state === 'incomplete' ? gaps.every(isFair) : /complete|limited/.test(state)
      expect(Object.values(statuses).filter((status) => !isSettled(status))).toEqual([])
      for (const feed of feeds) expectOnceAndGenuine(feed)
      const got = new Set(feeds.flatMap((feed) => idsOf(feed.events)))
      for (const relay of relays) {
        const { gaps = [] } = statuses[relay.url]
        // A crowded second excuses its own events, and no others.
        const ties = gaps.filter(({ reason }) => reason === 'tie').map(({ filter }) => filter)
        const stored = new Set(idsOf(relay.events))
        // News can take the places of history under a limit.
        const owed = [...matching(news, wanted).filter(({ id }) => stored.has(id)), ...newest(relay.events, wanted)]
        const lost = owed.filter((event) => !got.has(event.id) && !ties.some((filter) => matches(filter, event)))
        expect(idsOf(lost), JSON.stringify(statuses[relay.url])).toEqual([])
      }
      pool.close()
      await pass(5000)
      expect(vi.getTimerCount()).toBe(0)
    },
  ))
