/** Relays treat `ids` apart from other filters: they look them up one by one, and may close the subscription. */
import { of } from 'rxjs'
import { describe, expect, test } from 'vitest'
import { newestFirst } from '../../src/protocol/event'
import { hex, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, NOW, pass, query, setUp, useVirtualTime, watch } from '../support/harness'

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

test('expired ids that take places on every page lose no others', async () => {
  const hiddenAfterLimit = ({ created_at }) => created_at % 10 === 1
  const result = await query({ ...plain, cap: 100, idsInListOrder: true, hiddenAfterLimit }, { ids: scattered })
  expectComplete(
    result,
    events.filter((event) => !hiddenAfterLimit(event)),
  )
})

test('a bare empty EOSE is not taken for the end of the list', async () => {
  const relay = { ...plain, cap: 70, faults: [{ do: 'empty-eose', on: 2 }] }
  expectComplete(await query(relay, { ids: scattered }), events)
})

test('a relay that goes on answering with nothing is incomplete', async () => {
  const relay = { ...plain, cap: 70, faults: [{ do: 'empty-eose', on: { from: 2 } }] }
  expectHonest(await query(relay, { ids: scattered }), events, 'protocol')
})

test('a forged copy on a full page does not keep the real event from being asked for', async () => {
  const forged = { ...events.at(-1), content: 'forged' }
  const relay = { ...plain, cap: 70, faults: [{ do: 'inject', at: 'start', events: [forged], on: 1 }] }
  expectComplete(await query(relay, { ids: scattered }, {}, { verify: ({ content }) => content !== 'forged' }), events)
})

describe('a relay on which ids override the rest of a filter', () => {
  const relay = { ...plain, idsOverrideFilter: true }

  test.each([
    ['an absent id', {}, events],
    ['a since that leaves some', { since: events[9].created_at }, events.slice(0, 10)],
    ['a since that leaves none', { since: events[0].created_at + 5 }, []],
    ['another kind', { kinds: [7] }, []],
  ])('is complete in a few REQs, given %s', async (_, rest, wanted) => {
    const result = await query(relay, { ids: [...scattered, ABSENT], ...rest })
    expectComplete(result, wanted)
    expect(result.relay.requests.length).toBeLessThanOrEqual(3)
  })

  test('has nothing to add to a finished checkpoint', async () => {
    const { checkpoints, pool, urls } = await query(relay, { ids: scattered }, { checkpoints: true })
    expectComplete(await watch(pool.query(urls, { ids: scattered }, { resume: checkpoints.at(-1) })).until(), [])
  })
})

test.each(['after-eose', 'instead-of-eose'])('a relay that closes a live query for ids, %s, is polled', async (how) => {
  const [held, late] = [events[0], notes(1, { newest: NOW, content: () => 'late' })[0]]
  const { pool, urls, relay } = setUp({ ...plain, events: [held], closesIdsQueries: how, info: { software: 'chorus' } })
  const run = watch(pool.query(urls, { ids: idsOf([held, late]) }, { live: true }))
  await pass(5000)
  relay.publish(late)
  await pass(20_000)
  expect(idsOf(run.events)).toEqual(idsOf([held, late]))
  expect(run.status.state).toBe('complete')
  run.stop()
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
