import { describe, expect, test } from 'vitest'
import { byAuthors, hexes, notes, range } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, T, useVirtualTime } from '../support/harness'

useVirtualTime()
const newer = notes(70, { newest: T + 70 })
const older = notes(70, { newest: T - 1 })
const crowd = (count: number, options = {}) => notes(count, { step: 0, content: 'tied', ...options })

describe.each([true, false])('with hints: %s', (hints) => {
  test.each(['lowest-id', 'highest-id', 'varying'])('ties at page edges, %s first', async (tieOrder) => {
    const events = notes(200, { perSecond: 7 })
    expectComplete(await query({ events, cap: 30, hints, tieOrder }), events)
  })

  test.each([
    ['in the middle', [...newer, ...crowd(49), ...older]],
    ['at the start', [...crowd(49), ...older]],
    ['at the end', [...newer, ...crowd(49)]],
  ])('a second just under the cap, %s', async (_, events) => {
    expectComplete(await query({ events, cap: 50, hints }), events)
  })

  test.each([
    ['in the middle', [...newer, ...crowd(51), ...older]],
    ['at the start', [...crowd(51), ...older]],
    ['at the end', [...newer, ...crowd(51)]],
    ['alone', crowd(51)],
  ])('a second over the cap, %s, is the only gap', async (_, events) => {
    const result = await query({ events, cap: 50, hints })
    expectHonest(result, events, 'tie')
    expect(result.events).toHaveLength(events.length - 1)
    expect(result.status.gaps).toEqual([
      { relay: result.url, reason: 'tie', filter: { kinds: [1], since: T, until: T } },
    ])
  })

  test('a larger limit gets into a second', async () => {
    const events = [...crowd(700), ...older]
    expectComplete(await query({ events, cap: 1500, hints }), events)
  })

  test.each([
    ['authors', byAuthors(crowd(120), (index) => index % 4), { authors: hexes(4) }],
    ['kinds', crowd(120, { kind: (index) => 5 + (index % 4) }), { kinds: [5, 6, 7, 8] }],
    ['ids', crowd(120), { ids: idsOf(crowd(120)) }],
    ['tag values', crowd(120, { tags: (index) => [['t', `${index % 4}`]] }), { '#t': range(4).map(String) }],
  ])('splitting by %s gets into a second', async (_, events, filter) => {
    expectComplete(await query({ events, cap: 50, hints }, filter), events)
  })

  test('a query for one crowded second is honest', async () => {
    const events = [...newer, ...crowd(80), ...older]
    expectHonest(await query({ events, cap: 50, hints }, { since: T, until: T }), crowd(80), 'tie')
  })

  test('a limit that ends inside a second takes its lowest ids', async () => {
    const result = await query({ events: [...crowd(40), ...older], hints, tieOrder: 'highest-id' }, { limit: 5 })
    expect(idsOf(result.events)).toEqual(idsOf(crowd(40)).sort().slice(0, 5))
  })

  test('a cap of 5 that has shown itself is respected', async () => {
    const events = [...newer.slice(-12), ...crowd(6)]
    expectHonest(await query({ events, cap: 5, hints }), events, 'tie')
  })
})

test('a relay that completes the boundary second needs no tricks', async () => {
  const events = [...newer, ...crowd(200), ...older]
  expectComplete(await query({ events, cap: 50, maxTies: 1000 }), events)
})

test('a lone batch is whole if other events show a larger page', async () => {
  expectComplete(await query({ events: [...crowd(30), ...notes(90, { kind: 7 })], hints: false }), crowd(30))
})
