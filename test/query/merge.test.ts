import { BehaviorSubject, Subject } from 'rxjs'
import { describe, expect, test } from 'vitest'
import { expectReleased, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, pass, query, setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const events = notes(120)
const overlapping = [
  { events: events.slice(0, 80), cap: 30 },
  { events: events.slice(40), cap: 50, hints: false, latencyMs: 50 },
]
const ofType = (result, wanted: string) => result.messages.filter(({ type }) => type === wanted)

test('an event comes once, counts for each relay, and the report has the weakest evidence', async () => {
  const result = await query(overlapping)
  expectComplete(result, events)
  expect(result.report).toMatchObject({ evidence: 'exhausted', events: 120 })
  expect(Object.values(result.report.relays)).toMatchObject([{ events: 80, evidence: 'finish' }, { events: 80 }])
  expect([ofType(result, 'seen'), result.reports.length, result.messages.at(-1).type]).toEqual([[], 1, 'report'])
  expect(JSON.parse(JSON.stringify(result.report))).toStrictEqual(result.report)
})

test('seen names each further relay once', async () => {
  const result = await query(overlapping, {}, { seen: true })
  expect(ofType(result, 'seen')).toEqual(
    idsOf(events.slice(40, 80)).map((id) => ({ type: 'seen', relay: result.urls[1], id })),
  )
})

test('limit is for each relay and each filter', async () => {
  const other = notes(10, { kind: 7 })
  const relays = [{ events: [...events, ...other] }, { events: events.slice(60) }]
  const result = await query(relays, [
    { kinds: [1], limit: 5 },
    { kinds: [7], limit: 2 },
  ])
  const wanted = [...events.slice(0, 5), ...events.slice(60, 65), ...other.slice(0, 2)]
  expect(idsOf(result.events).sort()).toEqual(idsOf(wanted).sort())
})

test('dead relays and bad URLs hold up no other', async () => {
  const { pool, urls } = setUp([{ events, cap: 50 }, { connect: 'stall' }])
  const run = watch(pool.query([...urls, 'not a url'], {}))
  await pass(10)
  expect([run.events.length, run.status.state, run.reports.length]).toEqual([120, 'complete', 0])
  await run.until()
  expect(Object.values(run.report.relays).map(({ reason }) => reason)).toEqual([undefined, 'timeout', 'unreachable'])
  expect(run.report).not.toHaveProperty('evidence')
  expect(run.report.complete).toBe(false)
})

describe('a list that changes', () => {
  test('a late relay joins, and each settling has its report', async () => {
    const { pool, relays, urls } = setUp(overlapping)
    const list = new BehaviorSubject(urls.slice(0, 1))
    const run = watch(pool.query(list, {}))
    await run.until(() => run.reports.length === 1)
    list.next(urls)
    await run.until(() => run.reports.length === 2)
    list.next([...urls].reverse())
    await pass(1000)
    expect([run.isDone, run.reports.map((report) => report.events)]).toEqual([false, [80, 120]])
    expect(relays[0].requests).toHaveLength(3)
    list.complete()
    expectComplete(await run.until(), events)
    expect(run.reports).toHaveLength(2)
  })

  test('a dropped relay ends aborted, and is read in full if it returns', async () => {
    const { pool, relay, urls } = setUp({ events, cap: 50, latencyMs: 100 })
    const list = new BehaviorSubject(urls)
    const run = watch(pool.query(list, {}))
    await pass(250)
    list.next([])
    await expectReleased(relay)
    expectHonest(run, events, 'aborted')
    list.next(urls)
    list.complete()
    expectComplete(await run.until(), events)
  })

  test('a relay dropped and listed again at once is read in full', async () => {
    const { pool, urls } = setUp({ events, cap: 50, latencyMs: 100 })
    const list = new BehaviorSubject(urls)
    const run = watch(pool.query(list, {}))
    await pass(250)
    for (const next of [[], urls]) list.next(next)
    list.complete()
    expectComplete(await run.until(), events)
  })

  test('closing the pool ends a query whose list is still open', async () => {
    const { pool } = setUp([])
    const list = new Subject()
    const run = watch(pool.query(list, {}))
    pool.close()
    expect((await run.until()).report.complete).toBe(false)
    expect(list.observed).toBe(false)
  })
})
