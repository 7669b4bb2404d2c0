import { describe, expect, test } from 'vitest'
import { byAuthors, hexes, notes, range } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, NOW, query, T, useVirtualTime } from '../support/harness'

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

describe('live arrivals on top of the cap', () => {
  const events = crowd(110)
  const busy = (count: number, at: string) => ({
    cap: 100,
    hints: false,
    onReq: ({ number, filters: [{ until }] }) =>
      until === undefined
        ? { do: 'inject', at, events: notes(count, { newest: NOW, step: 0, content: `live ${number}` }) }
        : undefined,
  })

  test.each([
    [1, 'start'],
    [1, 'end'],
    [25, 'middle'],
  ])('%i at the %s of every open-ended page are not taken for room', async (count, at) => {
    expectHonest(await query({ events, ...busy(count, at) }), events, 'tie')
  })

  test('nor are malformed frames', async () => {
    const faults = [{ on: [1, 5, 6], do: 'inject', events: [{ id: 3 }] }]
    expectHonest(await query({ events, cap: 100, hints: false, faults }), events, 'tie')
  })

  test('a batch that has just been written is whole, if it is clearly under the cap', async () => {
    const fresh = crowd(60, { newest: NOW })
    const others = notes(200, { newest: NOW - 1, kind: 7 })
    expectComplete(await query({ events: [...fresh, ...others], cap: 100, hints: false }), fresh)
  })

  test.each(['start', 'end'])('a backdated one at the %s does not lead out of a crowded second', async (at) => {
    const late = notes(1, { newest: T - 9000 })
    const all = [...events, ...older, ...late]
    const faults = [{ on: 2, do: 'inject', events: late, at }]
    const result = await query({ events: all, cap: 100, hints: false, faults })
    expectHonest(result, all, 'tie')
    expect(result.events).toHaveLength(all.length - 10)
  })
})
