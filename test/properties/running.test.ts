import fc from 'fast-check'
import { RelayPool } from 'rx-eose'
import { memoryStore } from 'rx-eose/store'
import { inMemory, TestRelay } from 'rx-eose/testing'
import { BehaviorSubject, Subject, tap } from 'rxjs'
import { expect, test } from 'vitest'
import { idsOf, pass, T, useVirtualTime, watch } from '../support/harness'
import { ACCOUNTS, accounts, expectTrueClaims, newsMaker, relatedFilters, servedTo, worlds } from './accounts'
import { check, matching, PROPERTY_TIMEOUT_MS } from './model'

useVirtualTime()

const filterLists = fc.array(relatedFilters, { minLength: 1, maxLength: 2 })
const relayNumbers = fc.constantFrom(0, 1)

const inputs = fc.oneof(
  { weight: 5, arbitrary: fc.record({ filters: fc.integer({ min: 0, max: 2 }) }) },
  { weight: 2, arbitrary: fc.record({ demand: fc.integer({ min: 1, max: 60 }) }) },
  { weight: 2, arbitrary: fc.record({ account: fc.constantFrom(0, 1, 2) }) },
  { weight: 2, arbitrary: fc.record({ news: fc.integer({ min: 1, max: 30 }) }) },
  { weight: 2, arbitrary: fc.record({ relay: relayNumbers, does: fc.constantFrom('cut', 'down', 'up') }) },
  { weight: 1, arbitrary: fc.constantFrom({ retry: true }, { reconnect: true }, { evicts: T - 20 }) },
)
/** After some time, which is often in the middle of a page or a sign-in, or else from inside the subscriber. */
const moments = fc.oneof(
  fc.record({ afterMs: fc.oneof(fc.integer({ min: 0, max: 200 }), fc.constantFrom(1000, 30_000, 900_000)) }),
  fc.record({ afterMessages: fc.integer({ min: 1, max: 30 }) }),
)
const modes = fc.record({
  live: fc.boolean(),
  ordered: fc.boolean(),
  hasDemand: fc.boolean(),
  hasStore: fc.boolean(),
  /** Who has filled the store before, if anyone has. */
  filledBy: fc.constantFrom(undefined, 0, 1, 2),
  reconcile: fc.constantFrom(false, false, false, true),
  maxAgeSeconds: fc.constantFrom(undefined, undefined, 10),
  pageSize: fc.constantFrom(undefined, undefined, 8),
  ending: fc.constantFrom('settles', 'settles', 'aborts'),
})

test(
  'whenever an input arrives, each event comes once, for the present filters and reader, and every report is true',
  async () => {
    const script = fc.array(fc.tuple(moments, inputs), { minLength: 1, maxLength: 8 })
    const choices = fc.array(filterLists, { minLength: 3, maxLength: 3 })
    await check(60, worlds, choices, accounts, modes, script, async (world, lists, firstAccount, mode, sequence) => {
      const { live, ordered, hasDemand, hasStore, filledBy, reconcile, maxAgeSeconds, pageSize, ending } = mode
      const relays = world.relays.map((options) => new TestRelay(options))
      const makeNews = newsMaker(world.hasMessages)
      const store = memoryStore()
      const urls = relays.map(({ url }) => url)
      if (hasStore && filledBy !== undefined) {
        const earlier = new RelayPool({ ...inMemory(relays), verify: () => true, signer: ACCOUNTS[filledBy] })
        await watch(earlier.query(urls, [lists[0][0], lists[1][0]], { store })).until()
        earlier.close()
        await pass(60_000)
      }
      const [signer, filters] = [new BehaviorSubject(ACCOUNTS[firstAccount]), new BehaviorSubject(lists[0])]
      const [demand, retry, abort] = [new BehaviorSubject(20), new Subject(), new AbortController()]
      const pool = new RelayPool({ ...inMemory(relays), verify: async () => true, signer })
      const act = (input) => {
        if ('filters' in input) filters.next(lists[input.filters])
        if ('account' in input) signer.next(ACCOUNTS[input.account])
        if (input.demand) demand.next(input.demand)
        if (input.news && live) for (const relay of relays) relay.publish(...makeNews(input.news))
        if (input.does) relays[input.relay][input.does]()
        if (input.evicts) void store.evict(input.evicts)
        if (input.retry) retry.next()
        if (input.reconnect) pool.reconnect()
      }

      const initial = relays.map(({ events }) => ({ events: [...events] }))
      const [got, wrongs] = [new Set(), []]
      let [announced, due] = [[], undefined]
      const missingFrom = (relay) => servedTo(signer.value?.pubkey, relay, announced).filter(({ id }) => !got.has(id))
      const judge = (message) => {
        if (message.type === 'filters') announced = message.filters
        if (message.type === 'event') {
          const { event } = message
          if (got.has(event.id)) wrongs.push(`${event.id} came twice`)
          if (servedTo(signer.value?.pubkey, { events: [event] }, filters.value).length === 0)
            wrongs.push(`${event.id} is not wanted`)
          got.add(event.id)
        }
        for (const [n, { url }] of message.type === 'report' ? relays.entries() : []) {
          const { state, gaps = [] } = message.report.relays[url]
          const missing = missingFrom(initial[n])
          const admitted = matching(
            missing,
            gaps.map(({ filter }) => filter),
          )
          if (missing.length > admitted.length) wrongs.push(`${url} is ${state} without ${missing.length} events`)
        }
        if (due && --due.left === 0) act(due.input)
      }
      const options = {
        live,
        ordered,
        pageSize,
        retry,
        signal: abort.signal,
        demand: hasDemand ? demand : undefined,
        reconcile,
        ...(hasStore && { store, maxAgeSeconds }),
      }
      const run = watch(pool.query(urls, filters, options).pipe(tap(judge)))

      for (const [{ afterMs, afterMessages }, input] of sequence) {
        due = afterMessages && { left: afterMessages, input }
        await pass(afterMs ?? 150)
        if (!due || due.left > 0) act(input)
        due = undefined
        await expectTrueClaims(store, relays, lists.flat())
      }
      if (ending === 'aborts') {
        abort.abort()
        await run.until()
      } else {
        for (const relay of relays) relay.up()
        signer.next(signer.value ?? ACCOUNTS[1])
        demand.next(Infinity)
        await pass(120_000)
        const reports = run.reports.length
        retry.next()
        await run.until(() => run.reports.length > reports)
        expect(run.report.complete, JSON.stringify(run.report)).toBe(true)
        expect(idsOf(relays.flatMap(missingFrom))).toEqual([])
        // What is heard live is claimed only once the margin has passed.
        act({ news: 8 })
        if (live && hasStore) await pass(700_000)
      }
      expect(announced).toEqual(filters.value)
      expect(wrongs).toEqual([])
      pool.close()
      await pass(0)
      await expectTrueClaims(store, relays, lists.flat())
    })
  },
  PROPERTY_TIMEOUT_MS,
)
