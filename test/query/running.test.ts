import { iterate } from 'rx-eose'
import { testAuthor, unsignedEvents } from 'rx-eose/testing'
import { BehaviorSubject, EMPTY, NEVER, of, Subject, tap, throwError } from 'rxjs'
import { describe, expect, test } from 'vitest'
import { byAuthors, expectReleased, hex, hexes, limitsAsked, notes, range, sentCounter } from '../support/fixtures'
import {
  expectComplete,
  expectHonest,
  idsOf,
  now,
  pass,
  query,
  setUp,
  T,
  useVirtualTime,
  watch,
} from '../support/harness'

useVirtualTime()

const history = byAuthors(notes(600), (index) => index % 10)
const by = (...authors) => ({ authors: authors.map(hex) })
const from = (...authors) => history.filter((_, index) => authors.includes(index % 10))

function follow(first, options = {}, behaviour = {}) {
  const costs = sentCounter()
  const context = setUp({ events: history, cap: 100, hints: false, latencyMs: 10, onReq: costs.onReq, ...behaviour })
  const filters = new BehaviorSubject(first)
  const feed = watch(context.pool.query(context.urls, filters, options))
  const change = async (next) => {
    const before = costs.sent
    filters.next(next)
    await pass(2000)
    return costs.sent - before
  }
  return { ...context, feed, filters, change }
}

describe('filters as an observable', () => {
  test('fetch only the difference, and end when they complete', async () => {
    const { feed, filters, change, relay } = follow(by(0, 1, 2))
    await pass(2000)
    expect(await change(by(0, 1, 2, 3))).toBeLessThan(65)
    expect(await change(by(1))).toBeLessThan(3)
    expect(await change(by(0, 1, 2, 3))).toBeLessThan(3)
    expect([feed.isDone, feed.reports.length]).toEqual([false, 4])
    filters.complete()
    expectComplete(await feed.until(), from(0, 1, 2, 3))
    await expectReleased(relay)
  })

  test('are announced before their events, and the same again are no change', async () => {
    const { feed, change } = follow(by(0))
    await pass(2000)
    await change(by(1, 2))
    expect(await change(by(2, 1))).toBe(0)
    const marks = feed.messages.flatMap(({ type, filters, event }) =>
      type === 'filters' ? [filters] : (event?.pubkey ?? []),
    )
    expect(marks.slice(60, 63)).toEqual([hex(0), [by(1, 2)], hex(1)])
    expect(marks.filter(Array.isArray)).toHaveLength(2)
  })

  test('are not announced to a caller who gave plain ones', async () => {
    expect((await query({ events: history })).messages.filter(({ type }) => type === 'filters')).toEqual([])
  })

  test('fill in a scrolled feed without demand, and hold back what no longer matches until it does again', async () => {
    const demand = new BehaviorSubject(20)
    const { feed, change } = follow(by(0, 1), { ordered: true, demand })
    await pass(2000)
    await change(by(1, 2))
    expect(feed.events.slice(20)).toEqual(from(2).slice(0, 9))
    demand.next(4)
    await pass(100)
    expect(feed.events.slice(29)).toEqual(from(1, 2).slice(19, 23))
    await change(by(0, 1, 2))
    demand.next(Infinity)
    await pass(2000)
    expectComplete(feed, from(0, 1, 2))
  })

  test('count a new limit from the top', async () => {
    const { feed, change } = follow({ ...by(0), limit: 5 })
    await pass(2000)
    await change({ ...by(0), limit: 12 })
    expect([feed.events, feed.status.state]).toEqual([from(0).slice(0, 12), 'limited'])
  })

  test('move the live subscriptions', async () => {
    const { feed, change, relay } = follow(by(0), { live: true }, { events: [] })
    await pass(2000)
    await change(by(1))
    const news = byAuthors(unsignedEvents(2, { newest: now() }), (index) => index)
    relay.publish(...news)
    await pass(100)
    expect([feed.events, relay.subscriptions]).toEqual([[news[1]], 1])
  })

  test.each([
    ['on their way', () => {}],
    ['missed in an outage', (relay) => relay.down()],
    ['missed by a socket that has gone silent', (relay) => relay.freeze()],
  ])('with `limit: 0` lose no events that were %s, and bring no history', async (_, upset) => {
    const { feed, filters, relay } = follow({ ...by(0), limit: 0 }, { live: true })
    await pass(2000)
    upset(relay)
    await pass(900_000)
    const news = byAuthors(unsignedEvents(2, { newest: now() }), (index) => index)
    relay.publish(...news)
    filters.next({ ...by(0, 1), limit: 0 })
    await pass(0)
    filters.next({ ...by(0, 1, 2), limit: 0 })
    relay.up()
    await pass(100_000)
    expect([feed.events, feed.status.state]).toEqual([[news[0]], 'limited'])
  })

  test('with `limit: 0` take over from a filter that stays for now', async () => {
    const [one, both] = [by(0), by(0, 1)].map((filter) => ({ ...filter, limit: 0 }))
    const { feed, change, relay } = follow(one, { live: true })
    await pass(2000)
    relay.down()
    const news = byAuthors(unsignedEvents(1, { newest: now() }), () => 0)
    relay.publish(...news)
    await pass(60_000)
    await change([one, both])
    await change(both)
    relay.up()
    await pass(100_000)
    expect(feed.events).toEqual(news)
  })

  test('that find nothing, one after another or all at once, are not held against the relay', async () => {
    const nobodies = range(140).map((index) => ({ ...by(100 + index), limit: 10 }))
    const { feed, change } = follow(nobodies.slice(0, 70))
    await pass(20_000)
    for (const filter of nobodies.slice(70)) await change(filter)
    expect(feed.reports.map(({ complete }) => complete)).toEqual(Array(71).fill(true))
  })

  test('that change just before an abort are in its gaps', async () => {
    const abort = new AbortController()
    const { feed, filters } = follow(by(0), { signal: abort.signal })
    await pass(2000)
    filters.next(by(1))
    abort.abort()
    expectHonest(await feed.until(), from(1), 'aborted')
  })

  test('give checkpoints for the present ones', async () => {
    const { feed, change, pool, urls } = follow(by(0), { checkpoints: true })
    await pass(2000)
    await change(by(0, 1))
    expectComplete(await watch(pool.query(urls, by(0, 1), { resume: feed.checkpoints.at(-1) })).until(), [])
  })

  test.each([
    ['never come', NEVER, { isDone: false }],
    ['complete with no value', EMPTY, { isDone: true }],
    ['fail', throwError(() => new Error('no list')), { error: { message: 'no list' } }],
    [
      'are a mistake',
      of({ authors: ['me'] }),
      { error: { message: expect.stringMatching(/authors\[0\] must be 64 hex/) } },
    ],
  ])('that %s dial nothing', async (_, filters, outcome) => {
    const { pool, urls, relay } = setUp({ events: history })
    const feed = watch(pool.query(urls, filters))
    await pass(2000)
    expect(feed).toMatchObject({ messages: [], ...outcome })
    expect(relay.connectionAttempts).toBe(0)
  })

  test('work in a loop', async () => {
    const { pool, urls } = setUp({ events: history })
    const [filters, got] = [new BehaviorSubject(by(0)), []]
    const loop = (async () => {
      for await (const message of iterate(pool, urls, filters)) {
        if (message.type === 'event') got.push(message.event)
        if (message.type === 'report') got.length === 60 ? filters.next(by(1)) : filters.complete()
      }
    })()
    await Promise.all([loop, pass(5000)])
    expect(got).toEqual([...from(0), ...from(1)])
  })
})

describe('retry', () => {
  test('fetches only the gaps, reports again, and keeps the query open until it completes', async () => {
    const { pool, urls, relay } = setUp({
      events: history,
      cap: 100,
      faults: [{ on: { from: 4 }, do: 'closed', reason: 'blocked: no' }],
    })
    const retry = new Subject()
    const feed = watch(pool.query(urls, { kinds: [1] }, { retry }))
    await feed.until(() => feed.report)
    expectHonest(feed, history, 'refused')
    const before = relay.requests.length
    relay.configure({ faults: [] })
    retry.next()
    await pass(2000)
    expectComplete(feed, history)
    expect(relay.requests.slice(before).every(([{ until }]) => until < T - 250)).toBe(true)
    retry.next()
    await pass(0)
    expect([feed.reports.length, feed.isDone]).toEqual([3, false])
    retry.complete()
    await feed.until()
  })

  test('keeps to the order and the demand', async () => {
    const { pool, urls, relay } = setUp({ events: history, connect: 'down' })
    const retry = new Subject()
    const feed = watch(pool.query(urls, { kinds: [1] }, { retry, ordered: true, demand: new BehaviorSubject(25) }))
    await feed.until(() => feed.report)
    relay.up()
    retry.next()
    await pass(20_000)
    expect([feed.events, relay.requests.length]).toEqual([history.slice(0, 25), 1])
  })

  test('opens a live subscription that was refused', async () => {
    const { pool, urls, relay } = setUp({ faults: [{ on: 'every', do: 'closed', reason: 'blocked: no' }] })
    const retry = new Subject()
    const feed = watch(pool.query(urls, { kinds: [1] }, { retry, live: true }))
    await feed.until(() => feed.report)
    relay.configure({ faults: [] })
    retry.next()
    await pass(1000)
    relay.publish(...unsignedEvents(1, { newest: now() }))
    await pass(100)
    expectComplete(feed, relay.events)
  })

  test('does not take the same silence for an end', async () => {
    const { pool, urls } = setUp({
      events: history,
      cap: 100,
      hints: false,
      faults: [{ on: { from: 3 }, do: 'empty-eose' }],
    })
    const retry = new Subject()
    const feed = watch(pool.query(urls, { kinds: [1] }, { retry }))
    await feed.until(() => feed.report)
    retry.next()
    retry.complete()
    expectHonest(await feed.until(), history, 'protocol')
  })
})

describe('pageSize', () => {
  const wide = byAuthors(notes(600), (index) => index % 200)

  test('makes a first screen cost little more than itself', async () => {
    const costs = sentCounter()
    const { pool, urls, relay } = setUp({
      events: wide,
      hints: false,
      onReq: costs.onReq,
    })
    const feed = watch(
      pool.query(urls, { authors: hexes(200) }, { pageSize: 26, ordered: true, demand: new BehaviorSubject(25) }),
    )
    await pass(5000)
    expect([feed.events, limitsAsked(relay)[0], costs.sent]).toEqual([wide.slice(0, 25), 26, 26])
  })

  test.each([
    ['leaves holes in small pages', { holes: { upToLimit: 50 } }, wide],
    [
      'hides more than a small page holds',
      { hiddenAfterLimit: { since: T - 79, until: T - 20 } },
      wide.toSpliced(20, 60),
    ],
  ])('loses nothing on a relay that %s', async (_, behaviour, served) => {
    const result = await query(
      { events: wide, hints: false, ...behaviour },
      { authors: hexes(200) },
      { pageSize: 10, ordered: true },
    )
    expect(idsOf(result.events)).toEqual(idsOf(served))
    expect(result.report.complete).toBe(true)
  })
})

test('what waits for demand under one account does not come out under the next', async () => {
  const [alice, bob] = [testAuthor(1), testAuthor(2)]
  const [hers, his] = [alice, bob].map(({ pubkey }) => unsignedEvents(5, { kind: 4, tags: [['p', pubkey]] }))
  const visibility = { allows: ({ tags }, pubkeys) => pubkeys.includes(tags[0][1]) }
  const [signer, demand] = [new BehaviorSubject(alice), new BehaviorSubject(2)]
  const { pool, urls } = setUp({ events: [...hers, ...his], auth: {}, visibility }, { signer })
  const inbox = watch(pool.query(urls, { kinds: [4] }, { ordered: true, live: true, demand }))
  await pass(2000)
  signer.next(bob)
  demand.next(100)
  await pass(2000)
  expect(inbox.events).toEqual([...hers.slice(0, 2), ...his])
  signer.next(alice)
  await pass(2000)
  expectComplete(inbox, [...hers, ...his])
})

test('nor does it if its relay has left the list', async () => {
  const alice = testAuthor(1)
  const hers = unsignedEvents(5, { kind: 4, tags: [['p', alice.pubkey]] })
  const [signer, demand] = [new BehaviorSubject(alice), new BehaviorSubject(2)]
  const { pool, urls } = setUp({ events: hers, auth: {} }, { signer })
  const list = new BehaviorSubject(urls)
  const inbox = watch(pool.query(list, { kinds: [4] }, { ordered: true, demand }))
  await pass(2000)
  list.next([])
  await pass(10)
  signer.next(undefined)
  demand.next(100)
  list.complete()
  expectHonest(await inbox.until(), hers, 'aborted')
  expect(inbox.events).toEqual(hers.slice(0, 2))
})

test('nor if its relay has left the list and come back', async () => {
  const alice = testAuthor(1)
  const hers = unsignedEvents(5, { kind: 4, tags: [['p', alice.pubkey]] })
  const [signer, demand] = [new BehaviorSubject(alice), new BehaviorSubject(2)]
  const { pool, urls } = setUp({ events: hers, auth: {} }, { signer })
  const list = new BehaviorSubject(urls)
  const inbox = watch(pool.query(list, { kinds: [4] }, { demand }))
  await pass(2000)
  list.next([])
  list.next(urls)
  signer.next(undefined)
  demand.next(100)
  await pass(2000)
  expectHonest(inbox, hers, 'auth')
  expect(inbox.events).toEqual(hers.slice(0, 2))
  signer.next(alice)
  await pass(2000)
  expectComplete(inbox, hers)
})

test('nor does the rest of a page, if the subscriber logs out on one of its events', async () => {
  const alice = testAuthor(1)
  const hers = unsignedEvents(5, { kind: 4, tags: [['p', alice.pubkey]] })
  const signer = new BehaviorSubject(alice)
  const { pool, urls } = setUp({ events: hers, auth: {} }, { signer })
  const inbox = watch(pool.query(urls, { kinds: [4] }).pipe(tap(({ event }) => event && signer.next(undefined))))
  expectHonest(await inbox.until(), hers, 'auth')
  expect(inbox.events).toEqual(hers.slice(0, 1))
})

test('a subscription that was told of a sign-in gets one when someone logs in', async () => {
  const signer = new BehaviorSubject(undefined)
  const auth = { protects: { kinds: [4] }, unauthenticated: 'hint' }
  const { pool, urls, relay } = setUp({ events: unsignedEvents(5, { kind: 4 }), auth }, { signer })
  const inbox = watch(pool.query(urls, { kinds: [4], limit: 0 }, { live: true }))
  await pass(2000)
  signer.next(testAuthor(1))
  await pass(2000)
  const news = unsignedEvents(1, { kind: 4, newest: now() })
  relay.publish(...news)
  await pass(2000)
  expect([inbox.events, inbox.status.state]).toEqual([news, 'limited'])
})

test('a sign-in that only private kinds draw is had again on a new socket', async () => {
  const alice = testAuthor(1)
  const hers = unsignedEvents(5, { kind: 4, tags: [['p', alice.pubkey]] })
  const relay = { events: [...hers, ...history], privateKinds: [4, 1059], hints: false, latencyMs: 10 }
  const { pool, urls } = setUp(relay, { signer: alice })
  const demand = new BehaviorSubject(30)
  const feed = watch(pool.query(urls, { kinds: [1, 4] }, { ordered: true, demand }))
  await pass(60_000)
  demand.next(Infinity)
  expectComplete(await feed.until(undefined, 3000), relay.events)
})

test('so it is for a NIP-77 set, when its gap is tried again', async () => {
  const alice = testAuthor(1)
  const hers = unsignedEvents(5, { kind: 4, tags: [['p', alice.pubkey]] })
  const info = { software: 'git+https://github.com/hoytech/strfry.git', supported_nips: [1, 42, 77] }
  const { pool, urls, relay } = setUp(
    { events: hers, privateKinds: [4, 1059], hints: false, negentropy: { error: 'blocked: busy' }, info },
    { signer: alice },
  )
  const retry = new Subject()
  const inbox = watch(pool.query(urls, { kinds: [4] }, { retry }))
  await inbox.until(() => inbox.report)
  expectHonest(inbox, hers, 'unpageable')
  await pass(60_000)
  relay.configure({ negentropy: 'answers' })
  retry.next()
  retry.complete()
  expectComplete(await inbox.until(), hers)
})

test('trace gives each REQ, its answer and the rule that applied, as JSON and before the report', async () => {
  const entries = []
  const behaviour = { events: notes(150), cap: 100, faults: [{ on: 2, do: 'closed', reason: 'error: oops' }] }
  const { url } = await query(behaviour, { kinds: [1] }, { trace: (entry) => entries.push(entry) })
  expect(JSON.parse(JSON.stringify(entries))).toStrictEqual(entries)
  expect(entries).toMatchObject([
    { relay: url, type: 'sent', span: 0, step: 'page', filter: { kinds: [1], limit: 500 } },
    { type: 'page', span: 0, answer: { events: 100, first: T, last: T - 99, hints: ['more'] }, rule: 'advance' },
    { type: 'sent', filter: { until: T - 99 } },
    { type: 'retrying', detail: 'error: oops' },
    { type: 'sent' },
    { type: 'page', answer: { events: 51 }, rule: 'finish' },
  ])
})
