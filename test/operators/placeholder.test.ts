import { timeline } from 'rx-eose'
import { unsignedEvents } from 'rx-eose/testing'
import { Subject, throwError } from 'rxjs'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

const [newer, ...held] = unsignedEvents(3)
const eventMessage = (event) => ({ type: 'event', relay: 'wss://a.test/', event, live: false })
const REPORT = { type: 'report', report: { complete: false, events: 0, relays: {} } }

function watch(placeholder) {
  const source = new Subject()
  const views = []
  source.pipe(timeline({ placeholder })).subscribe((view) => views.push(view))
  const send = (...messages) => {
    for (const message of messages) source.next(message)
    vi.advanceTimersByTime(50)
    return views.at(-1).events
  }
  return { source, send }
}

test('a placeholder is shown until the query has as many events, and never again', () => {
  const placeholder = new Subject()
  const { send } = watch(placeholder)
  expect(send(eventMessage(newer))).toEqual([newer])
  placeholder.next(held)
  expect(send()).toEqual(held)
  expect(send(eventMessage(held[0]))).toEqual([newer, held[0]])
  expect(send({ type: 'filters', filters: [{ ids: [newer.id] }] })).toEqual([newer])
})

test.each([
  ['reports', ({ send }) => send(REPORT)],
  ['completes', ({ source }) => source.complete()],
])('it goes when a query with fewer events %s', async (_, end) => {
  const view = watch(Promise.resolve(held))
  await vi.advanceTimersByTimeAsync(0)
  expect(view.send()).toEqual(held)
  end(view)
  expect(view.send()).toEqual([])
})

test('one that is late or fails changes nothing, and ends with the timeline', () => {
  const late = new Subject()
  const { send, source } = watch(late)
  send(REPORT)
  late.next(held)
  expect(send()).toEqual([])
  source.complete()
  expect(late.observed).toBe(false)
  expect(watch(throwError(() => new Error('no store'))).send(eventMessage(newer))).toEqual([newer])
})
