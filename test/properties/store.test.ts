import fc from 'fast-check'
import { RelayPool } from 'rx-eose'
import { memoryStore } from 'rx-eose/store'
import { inMemory, TestRelay } from 'rx-eose/testing'
import { BehaviorSubject } from 'rxjs'
import { expect, test, vi } from 'vitest'
import { idsOf, now, pass, T, useVirtualTime, watch } from '../support/harness'
import { ACCOUNTS, accounts, expectTrueClaims, newsMaker, relatedFilters, servedTo, worlds } from './accounts'
import { check, faults, inOrder, PROPERTY_TIMEOUT_MS } from './model'

useVirtualTime()

const rarely = (arbitrary) =>
  fc.option(arbitrary, { nil: undefined, freq: 2 }).chain((value) => fc.constantFrom(value, undefined))
const horizons = fc.integer({ min: T - 200, max: T + 1 })

const queries = fc.record({
  filters: fc.array(fc.tuple(relatedFilters, rarely(fc.integer({ min: 1, max: 60 }))), { minLength: 1, maxLength: 2 }),
  relays: fc.subarray([0, 1], { minLength: 1 }),
  account: accounts,
  options: fc.record({
    ordered: fc.boolean(),
    reconcile: rarely(fc.constant(true)),
    pageSize: rarely(fc.constant(10)),
    maxAgeSeconds: rarely(fc.constant(100)),
  }),
  /** Each of these makes it a query that is only there to leave something in the store, or to fail to. */
  mishap: fc.option(
    fc.record({
      faults,
      demand: rarely(fc.integer({ min: 1, max: 60 })),
      live: fc.constantFrom(false, true, true),
      // A slow relay's pages are written one by one, and only a long query claims what it has heard live.
      latencyMs: fc.constantFrom(10, 600, 600),
      lastsMs: fc.constantFrom(10, 100, 700, 4000, 4000, 60_000, 700_000, 700_000),
      lostWrites: fc.constantFrom(undefined, undefined, [0], [0], [1], [1, Infinity], [2, Infinity]),
      evicts: fc.option(horizons, { nil: undefined, freq: 2 }),
    }),
    { freq: 2 },
  ),
  /** Whether one call of the store fails, and which. */
  failsAt: rarely(fc.integer({ min: 0, max: 8 })),
})

const steps = fc.oneof(
  { weight: 6, arbitrary: fc.record({ query: queries }) },
  {
    weight: 2,
    arbitrary: fc.record({
      news: fc.integer({ min: 1, max: 50 }),
      age: fc.constantFrom(0, 500),
      on: fc.subarray([0, 1], { minLength: 1 }),
    }),
  },
  { weight: 2, arbitrary: fc.record({ laterBy: fc.constantFrom(1, 700, 200_000) }) },
  { weight: 1, arbitrary: fc.record({ evicts: horizons }) },
)

/** Each ends by asking its last question again, undisturbed, so that what was left in the store is put to use. */
const sequences = fc.tuple(fc.array(steps, { minLength: 3, maxLength: 9 }), accounts).map(([sequence, account]) => {
  const last = sequence.findLast(({ query }) => query)?.query
  return last ? [...sequence, { query: { ...last, account, mishap: undefined, failsAt: undefined } }] : sequence
})

/** The store, but for one call that fails, and for the writes from one to another, as when its process is killed. */
function unreliable(store, failsAt, [first, last = first] = []) {
  let [calls, writes] = [0, 0]
  const wrap =
    (name) =>
    async (...args) => {
      await new Promise((resolve) => setTimeout(resolve, 3))
      const write = name === 'write' ? writes++ : -1
      if (calls++ === failsAt || (write >= first && write <= last)) throw new Error('lost')
      return store[name](...args)
    }
  return { ...store, read: wrap('read'), positions: wrap('positions'), claims: wrap('claims'), write: wrap('write') }
}

test(
  'after any queries, new events, crashes and evictions, every claim is true and the store changes no answer',
  async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {})
    let [claims, recalls] = [0, 0]
    await check(60, worlds, sequences, async (world, sequence) => {
      const relays = world.relays.map((options) => new TestRelay(options))
      const makeNews = newsMaker(world.hasMessages)
      const store = memoryStore()
      const asked = []

      async function run({ filters, relays: chosen, account, options, mishap, failsAt }, hasStore) {
        const pool = new RelayPool({ ...inMemory(relays), verify: () => true, signer: ACCOUNTS[account] })
        const wanted = filters.map(([filter, limit]) => ({ ...filter, limit }))
        const given = {
          ...options,
          store: hasStore ? unreliable(store, failsAt, mishap?.lostWrites) : undefined,
          live: mishap?.live,
          demand: mishap?.demand && new BehaviorSubject(mishap.demand),
        }
        for (const relay of relays)
          relay.configure({
            latencyMs: mishap?.latencyMs ?? 10,
            faults: mishap?.faults.map(({ on, ...fault }) => ({
              ...fault,
              on: on.from ? { from: on.from + relay.requests.length } : on + relay.requests.length,
            })),
          })
        const result = watch(
          pool.query(
            chosen.map((n) => relays[n].url),
            wanted,
            given,
          ),
        )
        if (mishap) {
          const halfMs = Math.min(mishap.lastsMs / 2, 30_000)
          await pass(halfMs)
          if (mishap.evicts) await store.evict(mishap.evicts)
          relays[0].publish(...makeNews(3))
          await pass(mishap.lastsMs - halfMs)
          result.stop()
        } else await result.until()
        pool.close()
        await pass(20)
        return result
      }

      for (const { query, news, age, on, laterBy, evicts } of sequence) {
        if (news) for (const n of on) relays[n].publish(...makeNews(news, age))
        if (laterBy) vi.setSystemTime((now() + laterBy) * 1000)
        if (evicts) await store.evict(evicts)
        if (query) {
          asked.push(...query.filters.map(([filter]) => filter))
          const stored = await run(query, true)
          if (!query.mishap) {
            const plain = await run(query, false)
            const states = ({ report }) => Object.values(report.relays).map(({ state }) => state === 'incomplete')
            // A reader who is refused has whatever came before the refusal, which depends on the pages.
            if (!states(plain).includes(true)) {
              expect(idsOf(inOrder(stored.events))).toEqual(idsOf(inOrder(plain.events)))
              expect(states(stored)).toEqual(states(plain))
            }
            if (query.options.ordered) expect(idsOf(stored.events)).toEqual(idsOf(inOrder(stored.events)))
            const pubkey = ACCOUNTS[query.account]?.pubkey
            const allowed = idsOf(
              query.relays.flatMap((n) =>
                servedTo(
                  pubkey,
                  relays[n],
                  query.filters.map(([filter]) => filter),
                ),
              ),
            )
            expect(allowed).toEqual(expect.arrayContaining(idsOf(stored.events)))
            recalls += Object.values(stored.report.relays).filter(({ asOf }) => asOf).length
          }
        }
        claims += await expectTrueClaims(store, relays, asked)
      }
    })
    // A store that remembered nothing would pass all of the above.
    expect(claims).toBeGreaterThan(100)
    expect(recalls).toBeGreaterThan(20)
  },
  PROPERTY_TIMEOUT_MS * 2,
)
