import { events as justEvents } from 'rx-eose'
import { unsignedEvents } from 'rx-eose/testing'
import { BehaviorSubject, firstValueFrom, Subject, take, toArray } from 'rxjs'
import { expect, test } from 'vitest'
import { newestFirst } from '../../src/protocol/event'
import { MAX_WAITING } from '../../src/query/delivery/outlet'
import { expectComplete, idsOf, pass, query, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const all = unsignedEvents(300, { perSecond: 3 }).sort(newestFirst)
const [even, odd] = [0, 1].map((rest) => all.filter((_, index) => index % 2 === rest))

test('a dense and a sparse relay merge into one order', async () => {
  const sparse = unsignedEvents(5, { step: 1e6, newest: T - 50, content: 'sparse' })
  const result = await query(
    [{ events: all, cap: 40, hints: false, latencyMs: 30 }, { events: sparse }],
    {},
    { ordered: true },
  )
  expect(idsOf(result.events)).toEqual(idsOf([...all, ...sparse].sort(newestFirst)))
  expect(result.messages.some(({ late }) => late)).toBe(false)
})

test('an event goes out as soon as no relay can send a newer one, and no sooner', async () => {
  const { pool, urls } = setUp([{ events: even }, { events: odd, cap: 30, latencyMs: 1000 }])
  const feed = watch(pool.query(urls, {}, { ordered: true }))
  await pass(1900)
  expect(feed.events).toEqual([])
  await pass(200)
  expect(feed.events.length).toBeGreaterThan(50)
  expect(feed.events).toEqual(all.filter(({ created_at }) => created_at > feed.statuses[urls[1]].reached))
})

test('a relay is not complete while its events are held back', async () => {
  const result = await query([{ events: even }, { events: odd, cap: 30, latencyMs: 100 }], {}, { ordered: true })
  const completeAt = result.messages.findIndex(
    ({ relay, status }) => relay === result.url && status?.state === 'complete',
  )
  expect(result.messages.findLastIndex(({ relay, event }) => relay === result.url && event)).toBeLessThan(completeAt)
})

test('take(n) gives the newest n overall, and closes the subscriptions', async () => {
  const { pool, urls, relays } = setUp([
    { events: even, cap: 30 },
    { events: odd, cap: 30, latencyMs: 50 },
  ])
  const newest = firstValueFrom(pool.query(urls, {}, { ordered: true }).pipe(justEvents(), take(25), toArray()))
  await pass(5000)
  expect(await newest).toEqual(all.slice(0, 25))
  expect(relays.map(({ sockets }) => sockets)).toEqual([0, 0])
})

test('with patience the feed goes on without a straggler, whose events are marked late', async () => {
  const { pool, urls } = setUp([{ events: even }, { events: odd, latencyMs: 3000 }])
  const feed = watch(pool.query(urls, {}, { ordered: true, patienceMs: 500 }))
  await pass(499)
  expect(feed.events).toEqual([])
  await pass(2)
  expect(feed.events).toEqual(even)
  await feed.until()
  expectComplete(feed, all)
  expect(feed.messages.filter(({ late }) => late).map(({ event }) => event)).toEqual(odd.slice(0, -1))
})

test.each([
  ['a straggler', { latencyMs: 3000 }],
  ['a gap that is tried again', { connect: 'down' }],
])('%s says what is overdue, until demand has filled that', async (_, behaviour) => {
  const { pool, urls, relays } = setUp([{ events: even }, { events: odd, ...behaviour }])
  const [demand, retry] = [new BehaviorSubject(30), new Subject()]
  const feed = watch(pool.query(urls, {}, { ordered: true, patienceMs: 500, demand, retry }))
  const overdue = () =>
    urls.map((url) => feed.messages.findLast(({ relay, status }) => status && relay === url).status.overdue)
  await pass(10_000)
  relays[1].up()
  retry.next()
  await pass(10_000)
  const since = even[29].created_at
  expect(feed.events).toEqual(even.slice(0, 30))
  expect(overdue()).toEqual([undefined, behaviour.connect ? { since } : { since, until: odd[0].created_at }])

  demand.next(10)
  await pass(10_000)
  expect(overdue()).toEqual([undefined, { since, until: odd[10].created_at }])
  demand.next(20)
  await pass(10_000)
  expect(feed.events.toSorted(newestFirst)).toEqual(all.slice(0, 60))
  expect(overdue()).toEqual([undefined, undefined])
})

test('demand for what is overdue goes to that, and not to older events of a quicker relay', async () => {
  const { pool, urls, relays } = setUp([{ events: even }, { events: odd, cap: 3, latencyMs: 600 }])
  const demand = new BehaviorSubject(30)
  const feed = watch(pool.query(urls, {}, { ordered: true, patienceMs: 500, demand }))
  await pass(10_000)
  relays[1].configure({ latencyMs: 200 })
  demand.next(30)
  await pass(30_000)
  expect(feed.events.toSorted(newestFirst)).toEqual(all.slice(0, 60))
})

test('what fills in after a change of filters is never overdue', async () => {
  const events = unsignedEvents(200, { kind: (index) => 1 + (index % 2) })
  const { pool, urls } = setUp([{ events }, { events, latencyMs: 300 }])
  const filters = new BehaviorSubject({ kinds: [1] })
  const feed = watch(pool.query(urls, filters, { ordered: true, demand: new BehaviorSubject(30) }))
  await pass(5000)
  filters.next({ kinds: [1, 2] })
  await pass(5000)
  expect(feed.events).toHaveLength(59)
  expect(feed.messages.filter(({ status }) => status?.overdue)).toEqual([])
})

test('patience does not run out when every relay is as slow', async () => {
  const slow = [even, odd].map((events) => ({ events, cap: 40, latencyMs: 1000 }))
  const result = await query(slow, {}, { ordered: true, patienceMs: 500 })
  expect(result.events).toEqual(all)
})

test('a fast relay pauses rather than pile its history up behind a slow one', async () => {
  const many = Array.from({ length: 30_000 }, (_, index) => ({
    ...all[0],
    id: index.toString(16).padStart(64, '0'),
    created_at: T - index,
  }))
  const { pool, urls } = setUp([{ events: many, latencyMs: 1 }, { latencyMs: 4000 }])
  const feed = watch(pool.query(urls, {}, { ordered: true }))
  await pass(3000)
  expect(feed.status).toMatchObject({ state: 'paging', paused: true })
  expect(feed.status.events).toBeLessThan(MAX_WAITING * 2)
  await feed.until()
  expect(feed.report).toMatchObject({ complete: true, events: many.length })
})

test('a seen message follows its event', async () => {
  const result = await query(
    [{ events: all, cap: 40, latencyMs: 10 }, { events: even }],
    {},
    { ordered: true, seen: true },
  )
  const places = result.messages.map((message) => `${message.type} ${message.id ?? message.event?.id}`)
  for (const { id } of even) expect(places.indexOf(`seen ${id}`)).toBe(places.indexOf(`event ${id}`) + 1)
})
