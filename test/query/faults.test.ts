import { describe, expect, test } from 'vitest'
import { expectReleased, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const events = notes(120, { perSecond: 2 })

const BREAKS = [
  [{ do: 'cut', afterEvents: 7 }, 'unreachable'],
  [{ do: 'disconnect', afterEvents: 1 }, 'unreachable'],
  [{ do: 'stall', afterEvents: 7 }, 'timeout'],
  [{ do: 'silence' }, 'timeout'],
  [{ do: 'closed', reason: 'error: busy', afterEvents: 7 }, 'refused'],
  [{ do: 'closed', reason: '' }, 'refused'],
  [{ do: 'closed', reason: 'rate-limited: wait' }, 'refused'],
  [{ do: 'eose-then-closed', reason: 'error: store' }, 'refused'],
  [{ do: 'eose-then-closed', reason: 'error: store', afterEvents: 1 }, 'refused'],
  [{ do: 'notice', text: 'error: store' }, 'refused'],
  [{ do: 'notice-then-empty-eose', text: 'database is locked' }, 'refused'],
]

describe.each([true, false])('with hints: %s', (hints) => {
  const relayWith = (on, action) => ({ events, cap: 50, hints, latencyMs: 10, faults: [{ on, ...action }] })

  test.each(BREAKS)('%j, once on any page, loses nothing', async (action) => {
    for (const on of [1, 2, 3, 4]) expectComplete(await query(relayWith(on, action)), events)
  })

  test.each(BREAKS)('%j, for good, is %s, and the gaps fetch the rest', async (action, reason) => {
    const result = await query(relayWith({ from: 2 }, action))
    expectHonest(result, events, reason)
    await expectReleased(result.relay)
    result.relay.configure({ faults: [] })
    const gaps = result.status.gaps.map(({ filter }) => filter)
    const rest = await watch(result.pool.query(result.urls, gaps)).until()
    expect(new Set(idsOf([...result.events, ...rest.events])).size).toBe(120)
    expect(rest.report.complete).toBe(true)
  })

  test('a slow page is no timeout while events keep coming', async () => {
    const result = await query(relayWith(1, { do: 'drip', everyMs: 5000 }))
    expectComplete(result, events)
    expect(result.relay.connections).toBe(1)
  })

  test.each(['start', 'middle', 'end'])('a backdated arrival at the %s of a page skips nothing', async (at) => {
    const late = notes(1, { newest: T - 9000 })
    const result = await query({ ...relayWith(1, { do: 'inject', events: late, at }), events: [...events, ...late] })
    expectComplete(result, [...events, ...late])
  })
})

test('a NOTICE and a page that is cut to its edge is not the end of history', async () => {
  const stored = notes(120)
  const cut = [
    { do: 'replace', events: [stored[49]] },
    { do: 'notice-then-page', text: 'database is locked' },
  ]
  const onReq = ({ number }) => (number === 2 ? cut : undefined)
  expectComplete(await query({ events: stored, cap: 50, hints: false, onReq }), stored)
})

test.each([1, 2, 120])('a NOTICE with every page of %i events is no alarm', async (count) => {
  const faults = [{ on: 'every', do: 'notice-then-page', text: 'Running version 1.2' }]
  expectComplete(await query({ events: notes(count), cap: 50, hints: false, faults }), notes(count))
})

test('two backdated arrivals at the end of a page skip nothing', async () => {
  const late = notes(2, { newest: T - 9000, step: 100 })
  const faults = [{ on: 1, do: 'inject', events: late }]
  expectComplete(await query({ events: [...events, ...late], cap: 50, hints: false, faults }), [...events, ...late])
})

test('a bare empty EOSE in the middle of history is found out', async () => {
  const relayWith = (on) => ({ events, cap: 50, hints: false, faults: [{ on, do: 'empty-eose' }] })
  expectComplete(await query(relayWith([2, 3])), events)
  expectHonest(await query(relayWith({ from: 2 })), events, 'protocol')
})

test('the event at a page edge may be deleted meanwhile', async () => {
  const stored = notes(120)
  const onReq = ({ number, events: page }) =>
    number > 1 ? { do: 'replace', events: page.filter(({ id }) => id !== stored[49].id) } : undefined
  expectComplete(await query({ events: stored, cap: 50, hints: false, onReq }), stored)
})

test('a permanent refusal is asked again only with a smaller limit', async () => {
  const result = await query({ events, faults: [{ on: 'every', do: 'closed', reason: 'blocked: go away' }] })
  expectHonest(result, events, 'refused')
  expect(result.status).toMatchObject({ detail: 'blocked: go away', requests: 2 })
})

test('a relay that ignores until is not complete', async () => {
  expectHonest(await query({ events, cap: 50, hints: false, ignoresFields: ['until'] }), events, 'protocol')
})

test('a relay that ignores since is not paged to its end', async () => {
  const result = await query({ events, cap: 30, hints: false, ignoresFields: ['since'] }, { since: T - 19 })
  expectComplete(result, events.slice(0, 40))
  expect(result.status.requests).toBeLessThanOrEqual(3)
})
