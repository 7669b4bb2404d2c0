import { lookup } from 'rx-eose/lookup'
import { BehaviorSubject } from 'rxjs'
import { expect, test } from 'vitest'
import { expectReleased, range, record } from '../support/fixtures'
import { now, pass, T, useVirtualTime } from '../support/harness'
import { answer, finder, made, profileOf, reaction, reactionsTo, until } from './support'

useVirtualTime()

const live = { live: true }

test('each newer version is emitted, and an older one is not', async () => {
  const { find, relay } = finder({})
  const view = record(find.latest(profileOf(1), live))
  await pass(1000)
  const versions = [T, T - 1, T + 1].map((at) => made(0, 1, at))
  for (const version of versions) {
    relay.publish(version)
    await pass(100)
  }

  expect(view.values.map(({ verdict, event }) => [verdict, event])).toEqual([
    ['pending', undefined],
    ['absent', undefined],
    ['found', versions[0]],
    ['found', versions[2]],
  ])
  view.stop()
  await expectReleased(relay)
})

test('it is unknown during an outage, and found with what it missed afterwards', async () => {
  const { find, relay } = finder({ events: [made(0, 1)] })
  const view = record(find.latest(profileOf(1), live))
  await pass(1000)
  relay.down()
  await until(() => view.values.at(-1).verdict === 'unknown')
  const missed = made(0, 1, now())
  relay.publish(missed)
  relay.up()
  await until(() => view.values.at(-1).verdict === 'found')

  expect(view.values.at(-1).event).toEqual(missed)
})

test('a relay that was down from the start is read once it is back', async () => {
  const events = [made(0, 1)]
  const { find, relay } = finder({ events, connect: 'down' })
  const view = record(find.latest(profileOf(1), live))
  await until(() => view.values.at(-1).verdict === 'unknown')
  relay.up()
  await until(() => view.values.at(-1).verdict === 'found')

  expect(view.values.at(-1).event).toEqual(events[0])
})

test('an id is waited for, and ends the lookup', async () => {
  const note = made(1, 1)
  const { find, relay } = finder({})
  const view = record(find.event(note.id, live))
  await pass(1000)
  expect(view.values.at(-1).verdict).toBe('absent')
  relay.publish(note)
  await pass(100)

  expect([view.values.at(-1).event, view.isDone]).toEqual([note, true])
  await expectReleased(relay)
})

test('cards that come one by one share a few subscriptions, and miss nothing', async () => {
  const { find, relay } = finder({ hints: true })
  const views = []
  let most = 0
  for (const card of range(90)) {
    views.push(record(find.all(reactionsTo(card), live)))
    await pass(10)
    // Just as an older subscription is being replaced.
    relay.publish(reaction(card >> 1, T + card))
    await pass(300)
    most = Math.max(most, relay.subscriptions)
  }
  relay.publish(...range(90).map((card) => reaction(card)))
  await pass(100)

  expect(most).toBeLessThanOrEqual(4)
  expect(views.map(({ values }) => values.at(-1).events.length)).toEqual(range(90).map((card) => (card < 45 ? 3 : 1)))
  expect(views.filter(({ values }) => values.some(({ verdict }) => verdict === 'unknown'))).toEqual([])
  for (const view of views) view.stop()
  await expectReleased(relay)
})

test('a caller who is not live shares the answer, and ends', async () => {
  const { find, relay } = finder({ events: [made(0, 1)] })
  const view = record(find.latest(profileOf(1), live))
  await pass(1000)
  const requests = relay.requests.length

  expect((await answer(find.latest(profileOf(1)))).verdict).toBe('found')
  expect([relay.requests.length, relay.subscriptions, view.isDone]).toEqual([requests, 1, false])
})

test('it follows the list of relays', async () => {
  const newer = made(0, 1, T + 1)
  const { pool, relays, urls } = finder([{ events: [made(0, 1)] }, {}, { events: [newer] }])
  const list = new BehaviorSubject(urls.slice(0, 2))
  const view = record(lookup(pool, list).latest(profileOf(1), live))
  await pass(1000)
  list.next(urls.slice(1))
  await pass(1000)

  expect(view.values.at(-1)).toMatchObject({ verdict: 'found', event: newer })
  expect(relays.map(({ subscriptions }) => subscriptions)).toEqual([0, 1, 1])
})
