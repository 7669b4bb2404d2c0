import { lookup } from 'rx-eose/lookup'
import { BehaviorSubject, concatMap, filter, Subject } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { expectReleased, hex, hexes, range, record } from '../support/fixtures'
import { pass, T, useVirtualTime } from '../support/harness'
import { answer, answers, finder, made, profileOf, reaction, reactionsTo, until, verdictsOf } from './support'

useVirtualTime()

/** The lists of each REQ that opens a reading. */
const firstPages = (relay) =>
  relay.requests.flatMap(([{ limit: _, until, ...lists }]) => (until === undefined ? lists : []))

describe('merging', () => {
  test('25 cards cost one filter for each sort of question', async () => {
    const parents = range(25).map((author) => made(1, author))
    const events = [...parents, ...range(25).flatMap((card) => [made(0, card, T - card), reaction(card, T - card)])]
    const { find, relay } = finder({ events, hints: true })
    const all = await answers(
      range(25).flatMap((card) => [
        find.latest(profileOf(card)),
        find.event(parents[card].id),
        find.all(reactionsTo(card)),
      ]),
    )

    expect(new Set(verdictsOf(all))).toEqual(new Set(['found']))
    expect(firstPages(relay)).toEqual([
      { kinds: [0], authors: hexes(25) },
      { ids: parents.map(({ id }) => id) },
      { kinds: [7], '#e': hexes(25) },
    ])
  })

  test('filters are merged only where that asks for nothing more', async () => {
    const { find, relay } = finder({ hints: true })
    const mine = (card) => ({ ...reactionsTo(card), authors: [hex(9)] })
    await answers([
      ...[1, 2].map((card) => find.all(mine(card))),
      find.all({ ...mine(3), authors: [hex(8)] }),
      find.all({ ...mine(4), since: 5 }),
      ...[0, 3].map((kind) => find.latest({ kind, pubkey: hex(kind) })),
    ])

    expect(firstPages(relay)).toEqual([
      { ...mine(1), '#e': [hex(1), hex(2)] },
      { ...mine(3), authors: [hex(8)] },
      { ...mine(4), since: 4 },
      { kinds: [0], authors: [hex(0)] },
      { kinds: [3], authors: [hex(3)] },
    ])
  })

  test('1,200 profiles go in lists that one REQ takes', async () => {
    const { find, relay } = finder({ hints: true, events: range(1200).map((author) => made(0, author, T - author)) })
    const all = await answers(range(1200).map((author) => find.latest(profileOf(author))))

    expect(all.map(({ event }) => event.pubkey)).toEqual(hexes(1200))
    expect(firstPages(relay).map(({ authors }) => authors.length)).toEqual([500, 500, 200])
  })

  test('calls share REQs if they come within batchMs', async () => {
    const { find, relay } = finder({ hints: true }, { batchMs: 100 })
    for (const author of range(3)) {
      record(find.latest(profileOf(author)))
      await pass(60)
    }
    await pass(1000)
    expect(firstPages(relay).map(({ authors }) => authors)).toEqual([hexes(2), [hex(2)]])
  })
})

describe('the same question', () => {
  test('is asked once, also if it is spelt otherwise or comes while the first is under way', async () => {
    const events = [reaction(1)]
    const { find, relays } = finder([100, 2000].map((latencyMs) => ({ events, hints: true, latencyMs })))
    const first = record(find.all({ kinds: [7, 6], '#e': [hex(1)] }))
    await pass(1000)
    const second = record(find.all({ '#e': [hex(1)], kinds: [6, 7] }))
    expect(second.values).toMatchObject([{ verdict: 'pending', events }])
    first.stop()
    await until(() => second.isDone)

    expect(second.values.at(-1)).toMatchObject({ verdict: 'found', events })
    expect(relays.map(({ requests }) => requests.length)).toEqual([1, 1])
  })

  test('is asked again for a caller who wants it fresh', async () => {
    const { find, relays } = finder([{}, { latencyMs: 2000 }])
    record(find.latest(profileOf(1)))
    await pass(1000)
    relays[0].publish(made(0, 1))
    expect((await answer(find.latest(profileOf(1), { fresh: true }))).verdict).toBe('found')
  })

  test('does not inherit a failure from an earlier caller', async () => {
    const { find, relays } = finder([{ connect: 'down' }, { latencyMs: 4000 }])
    const first = record(find.latest(profileOf(1)))
    await pass(5000)
    relays[0].up()
    expect((await answer(find.latest(profileOf(1)))).verdict).toBe('absent')
    expect(first.values.at(-1).verdict).toBe('unknown')
  })
})

describe('unsubscribing', () => {
  test('nothing is asked without a subscriber, or for one who has left in time', async () => {
    const { find, relay } = finder({ hints: true })
    find.latest(profileOf(1))
    record(find.latest(profileOf(2))).stop()
    expect(vi.getTimerCount()).toBe(0)
    const leaving = record(find.latest(profileOf(3)))
    const staying = answer(find.latest(profileOf(4)))
    leaving.stop()
    await staying
    expect(firstPages(relay)).toEqual([{ kinds: [0], authors: [hex(4)] }])
  })

  test('a REQ is closed when its last caller leaves', async () => {
    const { find, relay } = finder({ faults: [{ on: 'every', do: 'stall' }] })
    const views = [1, 2].map((author) => record(find.latest(profileOf(author))))
    await pass(500)
    views[0].stop()
    await pass(0)
    expect(relay.subscriptions).toBe(1)
    views[1].stop()
    await expectReleased(relay)
  })

  test('a caller may ask the same again from its own callback', async () => {
    const { find } = finder({ events: [made(0, 1)] })
    const again = find.latest(profileOf(1)).pipe(
      filter(({ verdict }) => verdict === 'found'),
      concatMap(() => find.latest(profileOf(1), { fresh: true })),
    )
    expect((await answer(again)).verdict).toBe('found')
  })
})

describe('a list of relays that changes', () => {
  test('a lookup waits for the first relay, and not for one that has left', async () => {
    const { pool, relays, urls } = finder([{ faults: [{ on: 'every', do: 'stall' }] }, { events: [made(0, 1)] }])
    const list = new BehaviorSubject([])
    const view = record(lookup(pool, list).latest(profileOf(1)))
    await pass(1000)
    list.next(urls)
    await pass(1000)
    expect(view.values.at(-1).verdict).toBe('pending')
    list.next([urls[1]])
    await pass(0)

    expect([view.values.at(-1).verdict, view.isDone]).toEqual(['found', true])
    await expectReleased(...relays)
  })

  test.each(['list', 'pool'])('if the %s ends with none, it is unknown', async (which) => {
    const { pool } = finder([])
    const list = new Subject<string[]>()
    const view = record(lookup(pool, list).event(hex(1)))
    if (which === 'list') list.complete()
    else pool.close()
    await pass(0)
    expect([verdictsOf(view.values), view.isDone]).toEqual([['pending', 'unknown'], true])
  })
})
