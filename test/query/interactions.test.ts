import { completeness } from 'rx-eose'
import { testAuthor, unsignedEvents } from 'rx-eose/testing'
import { BehaviorSubject, takeWhile, tap } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { idsOf, now, pass, query, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const sorted = (events) => idsOf(events).sort()
const news = (count, content = 'new') => unsignedEvents(count, { newest: now(), content })

describe('a limit', () => {
  test("does not hold back another filter's ids", async () => {
    const events = unsignedEvents(3)
    const ids = idsOf(events)
    const faults = [{ on: 2, do: 'delay', ms: 500 }]
    const result = await query({ events, faults }, [{ ids, limit: 1 }, { ids }])
    expect(sorted(result.events)).toEqual(sorted(events))
  })

  test.each([5, 30])('of %i is the newest n after a live query has tried a gap again', async (limit) => {
    const events = unsignedEvents(100)
    const broken = [
      { do: 'replace', events: events.slice(50, 70) },
      { do: 'closed', reason: 'blocked: no', afterEvents: 20 },
    ]
    const { pool, urls, relay } = setUp({ events, onReq: ({ number }) => (number > 1 ? broken : undefined) })
    const feed = watch(pool.query(urls, { kinds: [1], limit }, { live: true }))
    await feed.until(() => feed.report)
    expect(feed.status.state).toBe('incomplete')
    relay.configure({ onReq: undefined })
    relay.cut()
    await pass(60_000)
    expect(feed.status).toMatchObject({ state: 'limited', remaining: [{ until: events[limit - 1].created_at }] })
    expect(idsOf(feed.events)).toEqual(expect.arrayContaining(idsOf(events.slice(0, limit))))
  })
})

describe('a subscriber', () => {
  test('that drops a relay from its callback loses none of the events that the relay held', async () => {
    const events = unsignedEvents(10)
    const trigger = unsignedEvents(1, { newest: T + 5 })
    const { pool, urls } = setUp([
      { events, faults: [{ on: 'every', do: 'stall' }] },
      { events: trigger, latencyMs: 50 },
      { events, latencyMs: 500 },
    ])
    const list = new BehaviorSubject(urls)
    const drop = tap(({ type }) => type === 'event' && list.value === urls && list.next(urls.slice(1)))
    const feed = watch(pool.query(list, { kinds: [1], limit: 50 }).pipe(drop))
    await feed.until(() => feed.report)
    expect(sorted(feed.events)).toEqual(sorted([...events, ...trigger]))
  })

  test('that leaves an ordered query from its callback leaves no timer', async () => {
    const events = unsignedEvents(30)
    const straggler = { events, cap: 20, latencyMs: 50, faults: [{ on: { from: 2 }, do: 'silence' }] }
    const { pool, urls } = setUp([{ events }, straggler])
    const messages = pool.query(urls, { kinds: [1] }, { ordered: true, patienceMs: 3_600_000 })
    await watch(messages.pipe(takeWhile(({ event }) => event?.id !== events[18].id))).until()
    await pass(10_000)
    expect(vi.getTimerCount()).toBe(0)
  })
})

describe('a live query with no history', () => {
  const filter = { kinds: [1], limit: 0 }
  const options = { live: true, checkpoints: true }

  test('keeps what a checkpoint owes when a sign-in starts it again', async () => {
    const { pool, urls, relay } = setUp({}, { signer: testAuthor() })
    const first = watch(pool.query(urls, filter, options))
    await pass(60_000)
    first.stop()
    const missed = news(5)
    relay.publish(...missed)
    relay.configure({ auth: { unauthenticated: 'hint' } })
    await pass(86_400_000)
    const second = watch(pool.query(urls, filter, { ...options, resume: first.checkpoints.at(-1) }))
    await pass(60_000)
    expect(sorted(second.events)).toEqual(sorted(missed))
  })

  test('puts a relay that is down in its checkpoints', async () => {
    const { pool, urls, relays } = setUp([{}, { connect: 'down' }])
    const first = watch(pool.query(urls, filter, options))
    await pass(60_000)
    first.stop()
    const missed = news(5)
    relays[1].publish(...missed)
    relays[1].up()
    const second = watch(pool.query(urls, filter, { ...options, resume: first.checkpoints.at(-1) }))
    await pass(60_000)
    expect(sorted(second.events)).toEqual(sorted(missed))
  })

  test('pages through a sleep, though an old frame is read on waking', async () => {
    const { pool, urls, relay } = setUp({ latencyMs: 10 })
    const feed = watch(pool.query(urls, filter, options))
    await pass(1000)
    const buffered = news(1, 'buffered')
    relay.publish(...buffered)
    vi.setSystemTime(Date.now() + 3_600_000)
    const missed = news(5)
    vi.setSystemTime(Date.now() + 3_600_000)
    await pass(10)
    relay.down()
    relay.publish(...missed)
    relay.up()
    await pass(60_000)
    expect(sorted(feed.events)).toEqual(sorted([...buffered, ...missed]))
  })
})

test('a relay that keeps leaving and joining the list leaves no subscriptions behind', async () => {
  const { pool, urls } = setUp({})
  const list = new BehaviorSubject(urls)
  const listings = []
  watch(
    pool.relays(list).pipe(
      tap((relay) => listings.push(relay.dropped$)),
      completeness({ kinds: [1] }, { live: true }),
    ),
  )
  for (let round = 0; round < 5; round++) {
    list.next([])
    list.next(urls)
    await pass(100)
  }
  expect(listings.filter(({ observed }) => observed)).toHaveLength(1)
  expect(pool.relay(urls[0]).queue.connection.state$.observers).toHaveLength(1)
})
