import { completeness } from 'rx-eose'
import { concat, EMPTY, finalize, NEVER, of, Subject, take, throwError } from 'rxjs'
import { expect, test, vi } from 'vitest'
import { expectReleased, notes, record } from '../support/fixtures'
import { expectComplete, pass, setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const events = notes(120)
const stalled = { events, faults: [{ on: 'every', do: 'stall' }] }

test('an empty source gives a report that is not complete', async () => {
  const { messages } = await watch(EMPTY.pipe(completeness({}))).until()
  expect(messages).toEqual([{ type: 'report', report: { complete: false, events: 0, relays: {} } }])
})

test('a silent source gives nothing, and is let go', async () => {
  const released = vi.fn()
  const run = record(NEVER.pipe(finalize(released), completeness({})))
  await pass(60_000)
  run.stop()
  expect(run).toMatchObject({ values: [], isDone: false })
  expect(released).toHaveBeenCalledOnce()
})

test('an error from the source passes through, and closes the REQs', async () => {
  const { pool, relay, url } = setUp(stalled)
  const source = new Subject()
  const run = record(source.pipe(completeness({})))
  source.next(pool.relay(url))
  await pass(100)
  expect(relay.subscriptions).toBe(1)
  source.error('broken')
  expect(run.error).toBe('broken')
  await expectReleased(relay)
})

test('a source that throws at once opens nothing', async () => {
  const { pool, relay, url } = setUp(stalled)
  const run = record(
    concat(
      of(pool.relay(url)),
      throwError(() => 'broken'),
    ).pipe(completeness({})),
  )
  await pass(100)
  expect([run.error, relay.connectionAttempts]).toEqual(['broken', 0])
})

test('relays from a synchronous source start together, and a repeat is read once', async () => {
  const { pool, relays, urls } = setUp([{ events }, { events }])
  const run = await watch(of(...[...urls, urls[0]].map((url) => pool.relay(url))).pipe(completeness({}))).until()
  expectComplete(run, events)
  expect([run.reports.length, ...relays.map(({ requests }) => requests.length)]).toEqual([1, 1, 1])
})

test('each subscription has its own state', async () => {
  const { pool, urls } = setUp({ events, cap: 50 })
  const stream = pool.relays(urls).pipe(completeness(Object.freeze({ kinds: Object.freeze([1]) })))
  for (const run of [watch(stream), watch(stream)]) expectComplete(await run.until(), events)
})

test.each([1, 2, 10, 60])('leaving after %i messages stops the paging', async (count) => {
  const { pool, relay, urls } = setUp({ events, cap: 30, latencyMs: 10 })
  await watch(pool.query(urls, {}).pipe(take(count))).until()
  await pass(0)
  const sent = relay.requests.length
  await pass(10)
  await expectReleased(relay)
  expect(relay.requests).toHaveLength(sent)
  expect(sent).toBeLessThan(4)
})

test('leaving lets go of the signal and the deadline', async () => {
  const { pool, relay, urls } = setUp(stalled)
  const { signal } = new AbortController()
  const removed = vi.spyOn(signal, 'removeEventListener')
  const run = record(pool.query(urls, {}, { signal, maxDurationMs: 60_000 }))
  await pass(100)
  run.stop()
  await expectReleased(relay)
  expect(removed).toHaveBeenCalledOnce()
})

test.each([
  [(pool, url) => pool.query([url], { since: Date.now() }), /since looks like milliseconds/],
  [(pool, url) => pool.query([url], {}, { maxEvents: -1 }), /maxEvents must be/],
  [(pool, url) => pool.query(url, {}), /urls must be an array/],
  [(pool, url) => pool.query([url, 7], {}), /URL must be a string/],
  [(_, url) => of(url).pipe(completeness({})), /use pool\.relays/],
])('mistake %# errors the stream, and opens nothing', async (start, message) => {
  const { pool, relay, url } = setUp({})
  const run = record(start(pool, url))
  await pass(100)
  expect(run.error.message).toMatch(message)
  expect(relay.connectionAttempts).toBe(0)
})
