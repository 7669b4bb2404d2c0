import fc from 'fast-check'
import { take } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { notes } from '../support/fixtures'
import { idsOf, NOW, query, setUp, useVirtualTime, watch } from '../support/harness'
import {
  AUTHORS,
  check,
  faults,
  filterLists,
  filters,
  histories,
  honestRelays,
  inOrder,
  matches,
  matching,
  PROPERTY_TIMEOUT_MS,
  passingFaults,
} from './model'

vi.setConfig({ testTimeout: PROPERTY_TIMEOUT_MS })
useVirtualTime()

/** No event twice, none unwanted, `complete` only with nothing missing, and all that is missing in a gap. */
function expectPromiseKept(result, stores, wanted) {
  const got = new Set(idsOf(result.events))
  expect(result.events.length).toBe(got.size)
  expect(matching(result.events, wanted).length).toBe(got.size)
  for (const [index, events] of stores.entries()) {
    const status = result.report.relays[result.urls[index]]
    const missing = matching(events, wanted).filter(({ id }) => !got.has(id))
    const uncovered = missing.filter((event) => !status.gaps?.some(({ filter }) => matches(filter, event)))
    expect(idsOf(uncovered), JSON.stringify(status)).toEqual([])
  }
}

// A client that gives everything up keeps the promise. So each property runs again where it has no reason to.
describe.each([
  { name: 'whatever the history and the faults', faults, crowd: Infinity, share: 1, mustComplete: false },
  { name: 'complete after faults that pass', faults: passingFaults, crowd: 9, share: 0.3, mustComplete: true },
])('$name', ({ faults, crowd, share, mustComplete }) => {
  const historiesUpTo = (perSecond) => histories(Math.min(perSecond, crowd))
  const faultsIfPassing = mustComplete ? faults : fc.constant([])
  const expectOutcome = (result, stores, wanted) => {
    expectPromiseKept(result, stores, wanted)
    if (mustComplete) expect(result.report.complete, JSON.stringify(result.report)).toBe(true)
  }

  test('the promise holds, and the query settles in a bounded number of REQs', () =>
    check(
      200 * share,
      historiesUpTo(90),
      honestRelays,
      faults,
      filterLists,
      fc.boolean(),
      async (events, relay, faults, wanted, confirmFinish) => {
        const result = await query({ ...relay, events, faults }, wanted, { confirmFinish })
        expectOutcome(result, [events], wanted)
        expect(result.relay.requests.length).toBeLessThan(wanted.length * (100 + events.length))
        expect(result.status.requests).toBeGreaterThanOrEqual(result.relay.requests.length)
      },
    ))

  test('it holds on relays that drop some events after applying the limit', () =>
    check(
      100 * share,
      historiesUpTo(8),
      honestRelays,
      fc.integer({ min: 2, max: 9 }),
      filters,
      faultsIfPassing,
      async (all, relay, every, wanted, faults) => {
        const hidden = new Set(all.filter((_, index) => index % every === 0))
        const hiddenAfterLimit = (event) => hidden.has(event)
        const result = await query(
          { ...relay, negentropy: 'notice', events: all, hiddenAfterLimit, faults },
          { since: wanted.since, until: wanted.until },
        )
        expectOutcome(result, [all.filter((event) => !hidden.has(event))], {
          since: wanted.since,
          until: wanted.until,
        })
      },
    ))

  test('it holds on busy relays, which send live arrivals on top of a page', () =>
    check(
      100 * share,
      historiesUpTo(90),
      honestRelays,
      fc.array(fc.tuple(fc.nat(5), fc.constantFrom('start', 'middle', 'end')), { minLength: 1 }),
      async (events, relay, arrivals) => {
        const onReq = ({ number, filters: [{ until }] }) => {
          const [count, at] = arrivals[number % arrivals.length]
          const live = notes(count, { newest: NOW, step: 0, content: `live ${number}` })
          if (until !== undefined) return undefined
          context.relay.publish(...live)
          return { do: 'inject', at, events: live }
        }
        const context = setUp({ ...relay, events, onReq })
        const result = await watch(context.pool.query(context.urls, { kinds: [1] })).until()
        expectOutcome({ ...result, ...context }, [events], { kinds: [1] })
      },
    ))

  test('it holds on relays whose index of tags goes wrong', () =>
    check(
      100 * share,
      historiesUpTo(30),
      honestRelays,
      fc.constantFrom(
        { tagLookup: 'first-value', info: { software: 'chorus' } },
        // The test of a relay's order relies on an inclusive `since`, which the one known store of this kind has.
        { tagLookup: 'id-order', exclusiveBounds: undefined },
      ),
      filters,
      faultsIfPassing,
      async (events, relay, quirk, filter, faults) => {
        const wanted = { authors: AUTHORS, kinds: [1], '#t': ['a', 'b'], ...filter }
        expectOutcome(await query({ ...relay, ...quirk, events, faults }, wanted), [events], wanted)
      },
    ))

  test('it holds for each of several relays, ordered or not, and when the caller stops early', () =>
    check(
      100 * share,
      historiesUpTo(60),
      fc.array(fc.tuple(honestRelays, faults, fc.integer({ min: 1, max: 3 })), { minLength: 2, maxLength: 3 }),
      filterLists,
      fc.record(
        {
          ordered: fc.boolean(),
          maxEvents: fc.integer({ min: 1, max: 150 }),
          maxDurationMs: fc.integer({ min: 1, max: 400 }),
        },
        { requiredKeys: [] },
      ),
      async (events, relays, wanted, options) => {
        const stores = relays.map(([, , every]) => events.filter((_, index) => index % every === 0))
        const result = await query(
          relays.map(([relay, faults], index) => ({ ...relay, faults, events: stores[index] })),
          wanted,
          options,
        )
        const wasStopped = result.events.length === options.maxEvents || result.elapsedMs >= options.maxDurationMs
        if (wasStopped) expectPromiseKept(result, stores, wanted)
        else expectOutcome(result, stores, wanted)
        expect(result.events.length).toBeLessThanOrEqual(options.maxEvents ?? Infinity)
        if (options.ordered) expect(idsOf(result.events)).toEqual(idsOf(inOrder(result.events)))
      },
    ))
})

describe('an honest relay with no crowded second', () => {
  test('is always complete, in about as many REQs as it has pages', () =>
    check(130, histories(9), honestRelays, filterLists, async (events, relay, wanted) => {
      const result = await query({ ...relay, events }, wanted)
      expect(result.report.complete, JSON.stringify(result.status)).toBe(true)
      expect(idsOf(result.events).sort()).toEqual(idsOf(matching(events, wanted)).sort())
      expect(result.relay.requests.length).toBeLessThanOrEqual(
        wanted.length * (8 + (1.25 * events.length) / (relay.cap - 9)),
      )
    }))

  test('gives exactly the newest n for a limit, and says what remains', () =>
    check(
      200,
      histories(9),
      honestRelays,
      filters,
      fc.integer({ min: 0, max: 120 }),
      async (events, relay, filter, limit) => {
        const result = await query({ ...relay, events }, { ...filter, limit })
        const all = inOrder(matching(events, filter))
        expect(idsOf(result.events)).toEqual(idsOf(all.slice(0, limit)))
        if (all.length !== limit)
          expect(result.status.state).toBe(all.length > limit || limit === 0 ? 'limited' : 'complete')
        expect(matching(all.slice(limit), result.status.remaining ?? [])).toEqual(all.slice(limit))
      },
    ))
})

test('stopping at any message and resuming from the last checkpoint delivers everything', () =>
  check(
    70,
    histories(9),
    fc.array(fc.tuple(honestRelays, faults), { minLength: 1, maxLength: 2 }),
    filterLists,
    fc.boolean(),
    fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1, maxLength: 3 }),
    async (events, specs, wanted, ordered, stops) => {
      const share = (index) => events.filter((_, place) => place % specs.length === index)
      const { pool, urls, relays } = setUp(
        specs.map(([relay, faults], index) => ({ ...relay, faults, events: share(index) })),
      )
      const got = new Set()
      let resume: string | undefined
      for (const stop of [...stops, Infinity]) {
        if (stop === Infinity) for (const relay of relays) relay.configure({ faults: [] })
        const run = await watch(
          pool.query(urls, wanted, { checkpoints: true, ordered, resume }).pipe(take(stop)),
        ).until()
        for (const { id } of run.events) got.add(id)
        resume = run.checkpoints.length > 0 ? JSON.stringify(run.checkpoints.at(-1)) : resume
        if (stop === Infinity) expect(run.report.complete).toBe(true)
      }
      expect([...got].sort()).toEqual(idsOf(matching(events, wanted)).sort())
    },
  ))
