import { describe, expect, test } from 'vitest'
import { hex, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, T, useVirtualTime } from '../support/harness'

useVirtualTime()
const events = notes(120)

test.each([
  [true, 'finish', 3],
  ['finish-only', 'finish', 3],
  ['more-only', 'exhausted', 4],
  [false, 'exhausted', 4],
  [{ always: ['later'] }, 'exhausted', 4],
  [{ always: 'finish' }, 'exhausted', 4],
  [{ always: { finish: true } }, 'exhausted', 4],
])('hints %j give %s in %i REQs', async (hints, evidence, requests) => {
  const result = await query({ events, cap: 50, hints })
  expectComplete(result, events)
  expect(result.status).toMatchObject({ evidence, requests, events: 120, rejected: 0 })
  expect(result.relay.requests).toHaveLength(requests)
})

describe.each([true, false])('with hints: %s', (hints) => {
  test.each([0, 1, 2, 49, 50, 51, 99, 100])('%i events under a cap of 50', async (count) => {
    expectComplete(await query({ events: events.slice(0, count), cap: 50, hints }), events.slice(0, count))
  })

  test('since and until include their own seconds and no other', async () => {
    expectComplete(await query({ events, cap: 50, hints }, { since: T - 110, until: T - 5 }), events.slice(5, 111))
  })

  test('events from the far future and from second 0 arrive', async () => {
    const stored = [...notes(60, { newest: T * 1000 }), ...notes(60, { newest: 59 })]
    expectComplete(await query({ events: stored, cap: 50, hints }), stored)
  })

  test('each filter has its own cursor', async () => {
    const old = notes(70, { kind: 7, newest: T - 5000 })
    const result = await query({ events: [...events, ...old], cap: 50, hints }, [{ kinds: [1] }, { kinds: [7] }, {}])
    expectComplete(result, [...events, ...old])
  })

  test.each([1, 49, 50, 51, 119])('limit %i is the newest, and remaining is the rest', async (limit) => {
    const first = await query({ events, cap: 50, hints }, { limit })
    expect(first.events).toEqual(events.slice(0, limit))
    expect([first.status.state, first.report.complete]).toEqual(['limited', false])
    const rest = await query({ events, cap: 50, hints }, first.status.remaining)
    expect(new Set(idsOf([...first.events, ...rest.events])).size).toBe(120)
  })

  test.each([120, 121])('limit %i, which holds everything, is complete', async (limit) => {
    expectComplete(await query({ events, cap: 50, hints }, { limit }), events)
  })
})

test.each([[['more']], [['finish', 'more']]])(
  'a relay that always says %j is read, and not believed',
  async (always) => {
    const result = await query({ events, cap: 50, hints: { always } })
    expect(result.events).toHaveLength(120)
    expect(result.status.state).toBe('incomplete')
  },
)

test('confirmFinish catches a false finish', async () => {
  const result = await query({ events, cap: 50, hints: { always: ['finish'] } }, {}, { confirmFinish: true })
  expectComplete(result, events)
  expect(result.status).toMatchObject({ evidence: 'exhausted', contradicted: true })
})

test('confirmFinish believes a true one', async () => {
  const result = await query({ events }, {}, { confirmFinish: true })
  expect(result.status).toMatchObject({ evidence: 'finish', requests: 2 })
})

test('finding every id is proof, and a missing id is no alarm', async () => {
  const ids = idsOf(events.slice(0, 3))
  expect((await query({ events, hints: false }, { ids })).status).toMatchObject({ evidence: 'filter', requests: 1 })
  expectComplete(await query({ events, hints: false }, { ids: [...ids, hex(1)] }), events.slice(0, 3))
})

test('a search is one page, complete only on finish', async () => {
  expectComplete(await query({ events }, { search: 'event' }), events)
  const result = await query({ events, cap: 50 }, { search: 'event' })
  expectHonest(result, events, 'unpageable')
  expect(result.status.requests).toBe(1)
})
