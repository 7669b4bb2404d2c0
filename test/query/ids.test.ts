/** Relays treat `ids` apart from other filters: they look them up one by one, and may close the subscription. */
import { of } from 'rxjs'
import { describe, expect, test } from 'vitest'
import { newestFirst } from '../../src/protocol/event'
import { hex, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const events = notes(300, { perSecond: 2 }).toSorted(newestFirst)
const plain = { events, hints: false, latencyMs: 10 }
const ABSENT = hex(1)
const oldestFirst = idsOf(events).reverse()
const scattered = idsOf(events).sort()

describe.each([
  ['oldest first', oldestFirst],
  ['scattered', scattered],
])('a relay that fills a page in the order of a list that is %s', (_, ids) => {
  const relay = { ...plain, idsInListOrder: true }

  test.each([false, true])('gives all of them past a hidden cap (hints: %s)', async (hints) => {
    expectComplete(await query({ ...relay, cap: 70, hints }, { ids: [...ids, ABSENT] }), events)
  })

  test('gives the newest n for a limit', async () => {
    const result = await query(relay, { ids, limit: 10 })
    expect(idsOf(result.events)).toEqual(idsOf(events.slice(0, 10)))
    expect(result.status.state).toBe('limited')
  })

  test('gives the newest first to a feed that asks for a few', async () => {
    const { pool, urls } = setUp(relay)
    const feed = watch(pool.query(urls, { ids }, { ordered: true, demand: of(20) }))
    await feed.until(() => feed.events.length === 20)
    expect(idsOf(feed.events)).toEqual(idsOf(events.slice(0, 20)))
  })
})

test('ids that all come on one page cost one REQ', async () => {
  const result = await query(plain, { ids: scattered })
  expect([result.report.evidence, result.relay.requests.length]).toEqual(['filter', 1])
})

test('an absent id does not have the others sent again', async () => {
  let sent = 0
  const onReq = ({ events: page }) => {
    sent += page.length
  }
  expectComplete(await query({ ...plain, onReq }, { ids: [...scattered, ABSENT] }), events)
  expect(sent).toBeLessThan(events.length + 10)
})

describe('a CLOSED with no reason', () => {
  const some = events.slice(0, 5)
  const wanted = { ids: [...idsOf(some), ABSENT] }
  const bare = { do: 'closed', reason: '' }

  test.each(['after-eose', 'instead-of-eose'])('ends a good answer from chorus, %s', async (closesIdsQueries) => {
    for (const held of [[], some, events.slice(0, 150)]) {
      const chorus = { ...plain, cap: 100, closesIdsQueries, info: { software: 'chorus' } }
      expectComplete(await query(chorus, { ids: [...idsOf(held), ABSENT] }), held)
    }
  })

  test.each([1, 5, 150])('ends a good answer of %i events from any relay, once that has come twice', async (count) => {
    const held = events.slice(0, count)
    const relay = { ...plain, cap: 100, closesIdsQueries: 'instead-of-eose' }
    expectComplete(await query(relay, { ids: [...idsOf(held), ABSENT] }), held)
  })

  test.each([
    ['the first page', [{ ...bare, on: 1 }]],
    ['the first page twice', [{ ...bare, on: [1, 2] }]],
    ['two pages', [2, 1].map((afterEvents, index) => ({ ...bare, afterEvents, on: index + 1 }))],
  ])('loses nothing when it breaks off %s', async (_, faults) => {
    expectComplete(await query({ ...plain, events: notes(9), faults }, { ids: [...idsOf(notes(9)), ABSENT] }), notes(9))
  })

  test('is a break, however often it repeats, from a relay that has ended such a page with an EOSE', async () => {
    const relay = { ...plain, cap: 3, faults: [{ ...bare, afterEvents: 1, on: { from: 2 } }] }
    expectHonest(await query(relay, wanted), some, 'refused')
  })

  test('is a refusal if nothing else ever comes', async () => {
    expectHonest(await query({ ...plain, faults: [{ ...bare, on: 'every' }] }, wanted), some, 'refused')
  })
})
