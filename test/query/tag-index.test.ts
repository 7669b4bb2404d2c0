/** khatru's stores, each of which goes wrong with tags in its own way, under one name. */
import { describe, expect, test } from 'vitest'
import { answer, finder, made } from '../lookup/support'
import { khatru, khatruOnBadger, khatruOnSqlite } from '../support/deployed'
import { hex, notes } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const TO_ME = [['p', hex(1)]]
const MENTIONS = { '#p': [hex(1)] }
const LONG = `30023:${hex(1)}:${'y'.repeat(30)}`
const old = (count: number, options = {}) => notes(count, { newest: T - 90_000, content: 'old', ...options })
const about = (...topics: string[]) => ({ tags: topics.map((topic) => ['t', topic]) })

describe('mentions on LMDB', () => {
  test.each([
    ['an old reaction ends the scan', notes(1, { tags: TO_ME }), old(1, { kind: 7, tags: TO_ME }), { since: T - 500 }],
    ['until leaves out a high kind', old(1, { kind: 30_023, tags: TO_ME }), [], { until: T }],
    ['a middling kind ends the scan', notes(1, { tags: TO_ME }), old(1, { kind: 17_375, tags: TO_ME }), { since: T }],
    ['paging gives up, but one page holds all', notes(30, { tags: TO_ME }), [], {}],
  ])('are all read though %s', async (_, wanted, others, times) => {
    const result = await query({ ...khatru, events: [...wanted, ...others] }, { ...MENTIONS, ...times })
    expectComplete(result, wanted)
  })

  test('are a gap if they fill a page', async () => {
    const events = [...notes(1, { tags: TO_ME }), ...old(120, { kind: 7, tags: TO_ME })]
    expectHonest(await query({ ...khatru, cap: 100, overCap: undefined, events }, MENTIONS), events, 'protocol')
  })

  test.each([1, 30_023])('are paged on another store, with a sample of kind %i', async (kind) => {
    const events = notes(250, { kind, tags: (index) => [...TO_ME, ['d', hex(index)]] })
    expectComplete(await query({ ...khatruOnSqlite, events }, MENTIONS), events)
  })
})

describe('longer values on Badger', () => {
  const wanted = notes(60, about('nostr'))

  test.each([false, true])('do not end the scan at since (reconcile: %s)', async (reconcile) => {
    const events = [...wanted, ...old(1, about('nostrich'))]
    const result = await query({ ...khatruOnBadger, events }, { '#t': ['nostr'], since: T - 500 }, { reconcile })
    expectComplete(result, wanted)
  })

  test('are a gap if they fill a page, since an event that matches may have come by one', async () => {
    // Read as a time, `eS` lies between the two runs, so that the first page ends on the old events.
    const earlier = notes(60, { ...about('nostr'), newest: T - 70_000, content: 'earlier' })
    const events = [...wanted, ...earlier, ...old(30, about('nostr', 'nostreS'))]
    const relay = { ...khatruOnBadger, cap: 100, overCap: undefined, events }
    expectHonest(await query(relay, { '#t': ['nostr'] }), events, 'protocol')
  })

  test('are no gap if each value has room on a page', async () => {
    const events = [...wanted, ...old(60, about('art'))]
    const relay = { ...khatruOnBadger, cap: 100, overCap: undefined, events }
    expectComplete(await query(relay, { '#t': ['nostr', 'art'] }), events)
  })

  test.each([`02${hex(7)}`, hex(0xabc).toUpperCase()])('are not ruled out by a sample like %s', async (key) => {
    const events = [...wanted, ...old(1, about('nostrich')), ...old(1, { tags: [['d', key]] })]
    // The real store looks up what begins with 64 hex digits in another index, where a control would find nothing.
    const dislikes = ({ '#d': [value] = [key] }) => value !== key
    const { pool, urls } = await query({ ...khatruOnBadger, events, dislikes }, { '#d': [key] })
    expectComplete(await watch(pool.query(urls, { '#t': ['nostr'], since: T - 500 })).until(), wanted)
  })

  test('are looked for though the name of the software comes late', async () => {
    const relay = { ...khatruOnBadger, events: [...wanted, ...old(1, about('nostrich'))], infoFault: { delayMs: 5000 } }
    expectComplete(await query(relay, { '#t': ['nostr'], since: T - 500 }), wanted)
  })

  test.each([
    ['LMDB', khatru],
    ['SQLite', khatruOnSqlite],
  ])('are not suspected on %s, where each event has all the starts of a geohash', async (_, behaviour) => {
    const events = notes(250, { tags: ['u4pr', 'u4p', 'u4'].map((hash) => ['g', hash]) })
    const relay = { ...behaviour, cap: 100, overCap: undefined, events }
    expectComplete(await query(relay, { '#g': ['u4p'] }), events)
  })

  test('do not hold back one value of several', async () => {
    const others = notes(300, { ...about('art'), content: 'art' })
    const events = [...wanted, ...others, ...old(1, about('nostrich'))]
    const result = await query({ ...khatruOnBadger, events }, { '#t': ['nostr', 'art'], limit: 100 })
    expect(result.events.filter(({ tags }) => tags[0][1] === 'nostr')).toHaveLength(50)
  })

  test('do not take the place of an address', async () => {
    const [post, posts] = ['post', 'posts'].map((name) => made(30_023, 1, T, [['d', name]]))
    const { find } = finder({ ...khatruOnBadger, events: [post, posts] })
    const address = { kind: 30_023, pubkey: hex(1), identifier: 'post' }
    expect(await answer(find.latest(address))).toMatchObject({ verdict: 'found', event: post })
  })

  test('cost LMDB two REQs, once for a pool', async () => {
    const filter = { '#t': ['nostr'], since: T - 500 }
    const { pool, urls, relay, status } = await query({ ...khatru, events: wanted }, filter)
    const again = await watch(pool.query(urls, filter)).until()

    expect(status.requests - again.status.requests).toBe(2)
    expect(relay.requests.at(-1)[0].since).toBeDefined()
  })
})

describe('a value that is not indexed', () => {
  const events = ['', LONG, 'short'].flatMap((value) => notes(3, { tags: [...TO_ME, ['a', value]] }))
  const having = (value) => events.filter(({ tags }) => tags[1][1] === value)

  describe.each(['', LONG])('such as %j', (value) => {
    test.each([{ authors: [events[0].pubkey] }, { ...MENTIONS, kinds: [1] }])(
      'is checked here beside %j',
      async (rest) => {
        expectComplete(await query({ ...khatru, events }, { ...rest, '#a': [value] }), having(value))
      },
    )

    test('is a gap of its own if nothing else narrows the filter', async () => {
      const result = await query({ ...khatru, events }, { '#a': [value, 'short'] })

      expectHonest(result, having(value), 'protocol')
      expect(result.status.gaps.map(({ filter }) => filter['#a'])).toEqual([[value]])
      expect(idsOf(result.events)).toEqual(idsOf(having('short')))
    })
  })

  test('is no gap on a store that finds it', async () => {
    expectComplete(await query({ ...khatruOnSqlite, events }, { '#a': [LONG] }), having(LONG))
  })

  test('is not taken as found when a longer value brought the event', async () => {
    const alone = notes(1, about(''))
    const result = await query({ ...khatruOnBadger, events: [...alone, ...old(1, about('', 'x'))] }, { '#t': [''] })
    expectHonest(result, alone, 'protocol')
  })
})

test('an event that has two of the values does not take the place of another address', async () => {
  const tags = [
    ['e', hex(1)],
    ['e', hex(2)],
  ]
  const events = [1, 2].map((author) => made(10_003, author, T, tags))
  const filter = { kinds: [10_003], authors: [hex(1), hex(2)], '#e': [hex(1), hex(2)] }
  expectComplete(await query({ ...khatru, events }, filter), events)
})

test.each([2 ** 32 - 1, 9_999_999_999])('an until of %i is not sent to be cut to 32 bits', async (until) => {
  expectComplete(await query({ ...khatru, events: notes(5) }, { kinds: [1], until }), notes(5))
})

test.each(['a&b', 'a<b>', 'a"b', 'a\\b'])('SQLite is asked for %j as Go escapes it', async (value) => {
  const events = notes(3, { tags: [['r', value]] })
  expectComplete(await query({ ...khatruOnSqlite, events }, { '#r': [value] }, { reconcile: true }), events)
})
