import { latestVersions, timeline, withoutDeleted } from 'rx-eose'
import { testAuthor, unsignedEvents } from 'rx-eose/testing'
import { BehaviorSubject, EMPTY, firstValueFrom, from, NEVER, Subject, throwError, toArray } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { now, pass, setUp, T, useVirtualTime } from '../support/harness'

useVirtualTime()

const one = (options) => unsignedEvents(1, options)[0]
const asMessage = (event) => ({ type: 'event', relay: 'wss://a.test/', event, live: false })
const collect = (stream) => firstValueFrom(stream.pipe(toArray()))
const listOf = async (events, options) =>
  (await collect(from(events.map(asMessage)).pipe(timeline(options)))).at(-1).events

const article = (age, d = 'a', author = 0) => one({ kind: 30_023, newest: T - age, tags: [['d', d]], author })
const deletion = (tag, age = 0, author = 0) => one({ kind: 5, newest: T - age, tags: [tag], author })
const address = `30023:${testAuthor(0).pubkey}:a`

describe('timeline', () => {
  test('it follows a scroll from loading to the end, in batches', async () => {
    const events = unsignedEvents(250)
    const { pool, urls, relay } = setUp({ events, cap: 100, hints: false, latencyMs: 100 })
    const demand = new Subject<number>()
    const views = []
    pool
      .query(urls, {}, { ordered: true, live: true, demand })
      .pipe(timeline())
      .subscribe((view) => views.push(view))
    expect(views).toEqual([{ events: [], loading: true, ended: false, relays: {} }])
    demand.next(50)
    await pass(1000)
    expect(views.at(-1)).toMatchObject({ events: events.slice(0, 50), loading: false, ended: false })
    demand.next(500)
    await pass(60)
    expect(views.at(-1)).toMatchObject({ loading: true, ended: false })
    await pass(1000)
    expect(views.at(-1)).toMatchObject({ events, loading: false, ended: true, report: { complete: true } })
    expect(views.length).toBeLessThan(12)

    const before = views.at(-1)
    relay.cut()
    await pass(60)
    expect(views.at(-1)).toMatchObject({ loading: false, ended: true, relays: { [urls[0]]: { state: 'retrying' } } })
    expect(views.at(-1).events).toBe(before.events)
    const news = one({ newest: now() })
    relay.publish(news)
    await pass(5000)
    expect(views.at(-1).events).toEqual([news, ...events])
    expect(before.events).toEqual(events)
    expect(Object.isFrozen(before.events)).toBe(true)
  })

  test('a relay that is retried has not ended, and an outage does not end it', async () => {
    const { pool, urls, relay } = setUp({ events: unsignedEvents(200), connect: 'down' })
    const [demand, retry] = [new BehaviorSubject(25), new Subject()]
    const views = []
    pool
      .query(urls, {}, { ordered: true, live: true, pageSize: 25, demand, retry })
      .pipe(timeline({ batchMs: 1 }))
      .subscribe((view) => views.push(view))
    await pass(5000)
    expect(views.splice(0).at(-1)).toMatchObject({ ended: true, report: { complete: false } })

    relay.up()
    pool.reconnect()
    retry.next()
    await pass(1000)
    relay.cut()
    await pass(1000)

    expect(views.at(-1).events).toHaveLength(25)
    expect(views.filter(({ ended }) => ended)).toEqual([])
  })

  test('a relay with a gap in its history stays ended through an outage', async () => {
    const { pool, urls, relay } = setUp({ events: unsignedEvents(60, { step: 0 }), cap: 30, hints: true })
    const views = []
    pool
      .query(urls, {}, { live: true })
      .pipe(timeline())
      .subscribe((view) => views.push(view))
    await pass(1000)
    await vi.dynamicImportSettled()
    await pass(20_000)
    expect(views.at(-1).relays[urls[0]]).toMatchObject({ state: 'incomplete', reason: 'tie' })

    relay.cut()
    await pass(60)

    expect(views.at(-1)).toMatchObject({ loading: false, ended: true, relays: { [urls[0]]: { state: 'retrying' } } })
  })

  test('it sorts, drops repeats, and can keep only the newest', async () => {
    const events = unsignedEvents(5)
    expect(await listOf([events[3], events[0], events[3], events[1]], { keep: 2 })).toEqual(events.slice(0, 2))
  })

  test('it keeps the latest version in either order of arrival', async () => {
    const [newer, older, other] = [article(0), article(5), article(9, 'b')]
    expect(await listOf([newer, older, other])).toEqual([newer, other])
    expect(await listOf([other, older, newer])).toEqual([newer, other])
    const rivals = unsignedEvents(2, { kind: 0, step: 0 })
    expect(await listOf(rivals)).toEqual([rivals.toSorted((a, b) => a.id.localeCompare(b.id))[0]])
  })

  test('a later batch takes back what is replaced or deleted', async () => {
    const source = new Subject()
    const [note, older, newer] = [one({}), article(5), article(1)]
    let view: { events: unknown[] } | undefined
    source.pipe(timeline()).subscribe((next) => {
      view = next
    })
    for (const [event, expected] of [
      [note, [note]],
      [older, [note, older]],
      [newer, [note, newer]],
      [deletion(['e', note.id], 0, 1), [note, newer]],
      [deletion(['e', note.id]), [newer]],
      [deletion(['a', address], 2), [newer]],
      [deletion(['a', address], 0, 1), [newer]],
      [deletion(['a', address], 1), []],
    ]) {
      source.next(asMessage(event))
      await pass(50)
      expect(view.events).toEqual(expected)
    }
  })

  test('empty, never, throw and an early unsubscribe', async () => {
    expect(await collect(EMPTY.pipe(timeline()))).toHaveLength(1)
    expect(await firstValueFrom(NEVER.pipe(timeline()))).toMatchObject({ loading: true })
    await expect(collect(throwError(() => new Error('mine')).pipe(timeline()))).rejects.toThrow('mine')
    const source = new Subject()
    const subscription = source.pipe(timeline()).subscribe()
    source.next(asMessage(one({})))
    subscription.unsubscribe()
    expect([source.observed, vi.getTimerCount()]).toEqual([false, 0])
  })
})

test('latestVersions drops what a later version has replaced, anew for each subscription', async () => {
  const [newer, older, foreign, note] = [article(0), article(5), article(5, 'a', 1), one({})]
  const stream = from([older, newer, older, foreign, note]).pipe(latestVersions())
  expect(await collect(stream)).toEqual([older, newer, foreign, note])
  expect(await collect(stream)).toEqual([older, newer, foreign, note])
})

test('withoutDeleted drops by id and by address, and lets other messages pass', async () => {
  const [note, kept] = unsignedEvents(2)
  const requests = [deletion(['e', note.id]), deletion(['e', kept.id], 0, 1), deletion(['a', address], 3)]
  const status = { type: 'status' }
  const messages = [...[...requests, note, kept, article(0), article(5)].map(asMessage), status]
  expect(await collect(from(messages).pipe(withoutDeleted()))).toEqual([
    ...[...requests, kept, article(0)].map(asMessage),
    status,
  ])
})

describe('withoutDeleted within one second', () => {
  const [note, kept] = unsignedEvents(2, { perSecond: 2 })
  const request = { ...deletion(['e', note.id]), created_at: note.created_at }

  test('drops an event whose request follows it, and keeps all else in order', async () => {
    const messages = [asMessage(note), { type: 'status' }, asMessage(kept), asMessage(request), { type: 'checkpoint' }]
    expect(await collect(from(messages).pipe(withoutDeleted()))).toEqual(messages.slice(1))
    expect(await collect(from([note, kept, request]).pipe(withoutDeleted()))).toEqual([kept, request])
  })

  test('holds nothing for long, a live event not at all, and loses nothing to an error', async () => {
    const source = new Subject()
    const seen = []
    source.pipe(withoutDeleted()).subscribe({ next: (item) => seen.push(item), error: (error) => seen.push(error) })
    source.next(note)
    await vi.advanceTimersByTimeAsync(1)
    expect(seen).toEqual([note])
    source.next({ ...asMessage(kept), live: true })
    expect(seen).toHaveLength(2)
    source.next(request)
    source.error('failed')
    expect([seen.slice(2), vi.getTimerCount()]).toEqual([[request, 'failed'], 0])
  })

  test('keeps the order when the subscriber causes more to arrive', () => {
    const events = unsignedEvents(6, { perSecond: 2 })
    const waiting = events.slice(3)
    const source = new Subject()
    const seen = []
    source.pipe(withoutDeleted()).subscribe((event) => {
      seen.push(event)
      if (waiting.length > 0) source.next(waiting.shift())
    })
    for (const event of events.slice(0, 3)) source.next(event)
    source.complete()
    expect(seen).toEqual(events)
  })
})
