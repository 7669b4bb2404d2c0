import { publish } from 'rx-eose'
import { signedEvents } from 'rx-eose/testing'
import { expect, test, vi } from 'vitest'
import { Scheduler } from '../../src/verify/scheduler'
import { hex, range, record } from '../support/fixtures'
import { pass, useVirtualTime } from '../support/harness'
import { answer, answers, finder, made, profileOf, until, verdictsOf } from './support'

useVirtualTime()

const bulk = (pool, urls, count) =>
  range(count).map((author) => record(pool.query(urls, { kinds: [1], authors: [hex(author)] })))
/** Different kinds never share a filter. */
const lists = (find, count) => range(count).map((kind) => find.latest({ kind: 10_000 + kind, pubkey: hex(1) }))
const isBulk = ([{ kinds }]) => kinds?.[0] === 1

test('a lookup does not wait for a window of slow pages', async () => {
  const onReq = ({ filters }) => (isBulk(filters) ? { do: 'delay', ms: 5000 } : undefined)
  const { find, pool, urls } = finder({ events: [made(0, 1)], onReq, hints: true })
  bulk(pool, urls, 60)
  await pass(100)
  const view = record(find.latest(profileOf(1)))
  await pass(200)
  expect(view.values.at(-1).verdict).toBe('found')
})

test('with one slot, lookups go three for one, and each sort keeps its order', async () => {
  const info = { limitation: { max_subscriptions: 1 } }
  const { find, pool, urls, relay } = finder({ hints: true, latencyMs: 50, info })
  await answer(find.event(hex(1)))
  const queries = bulk(pool, urls, 10)
  await answers(lists(find, 9))
  await until(() => queries.every(({ isDone }) => isDone))
  const requests = relay.requests.slice(1)

  expect(requests.map((each) => (isBulk(each) ? 'b' : 'L')).join('')).toBe('bLLLbLLLbLLLbbbbbbb')
  expect(requests.filter(isBulk).map(([{ authors }]) => authors[0])).toEqual(range(10).map(hex))
  expect(requests.filter((each) => !isBulk(each)).map(([{ kinds }]) => kinds[0] - 10_000)).toEqual(range(9))
})

test('a flood of lookups does not starve a query', async () => {
  const { find, pool, urls } = finder({ hints: true, latencyMs: 50 })
  const queries = bulk(pool, urls, 20)
  const lookups = lists(find, 300).map(record)
  await until(() => queries.every(({ isDone }) => isDone))
  expect(lookups.filter(({ isDone }) => isDone).length).toSatisfy((done) => done > 20 && done < 100)
})

test('it goes ahead of writes that were made earlier, which keep their order', async () => {
  const { find, pool, urls, relay } = finder({ hints: true, latencyMs: 50 })
  const notes = range(30).map((author) => made(1, author))
  const writes = notes.map((note) => record(pool.relays(urls).pipe(publish(note))))
  await answer(find.latest(profileOf(1)))
  await until(() => writes.every(({ isDone }) => isDone))

  expect(relay.received[0][0]).toBe('REQ')
  expect(relay.received.flatMap(([verb, event]) => (verb === 'EVENT' ? event : []))).toEqual(notes)
})

test('a lookup that makes the relay drop the socket does not take a query down with it', async () => {
  const onReq = ({ filters }) => (isBulk(filters) ? undefined : { do: 'cut' })
  const { find, pool, urls } = finder({ hints: true, latencyMs: 50, onReq })
  const queries = bulk(pool, urls, 3)
  const all = await answers([find.latest(profileOf(1))])
  await until(() => queries.every(({ isDone }) => isDone))

  expect(verdictsOf(all)).toEqual(['unknown'])
  expect(queries.map(({ values }) => values.at(-1).report.complete)).toEqual([true, true, true])
})

test('the verifier is told which events someone waits for', async () => {
  const calls = []
  const verify = async (events, _, isUrgent) => {
    if (events.length > 0) calls.push([events[0].kind, Boolean(isUrgent)])
    return events.map(() => true)
  }
  const { find, pool, urls } = finder({ events: [made(0, 1), made(1, 0)] }, {}, { verify: { verify, close() {} } })
  bulk(pool, urls, 1)
  await answer(find.latest(profileOf(1)))
  expect(calls).toEqual([
    [1, false],
    [0, true],
  ])
})

test('and checks those before its backlog', async () => {
  vi.useRealTimers()
  const events = await signedEvents(66)
  const scheduler = new Scheduler()
  const done = []
  const check = (name, some, isUrgent) => scheduler.verify(some, () => false, isUrgent).then(() => done.push(name))
  await Promise.all([
    check('bulk', events.slice(2)),
    check('first', [events[0]], true),
    check('second', [events[1]], true),
  ])
  expect(done).toEqual(['first', 'second', 'bulk'])
})
