/** How deployed relays depart from NIP-01. Each test is named for the software that does it. */
import { testAuthor } from 'rx-eose/testing'
import { describe, expect, test } from 'vitest'
import { byAuthors, hexes, limitsAsked, notes, range } from '../support/fixtures'
import { expectComplete, expectHonest, idsOf, query, T, useVirtualTime } from '../support/harness'

useVirtualTime()
const events = notes(260, { perSecond: 2 })
const plain = { events, hints: false, cap: 100, latencyMs: 10 }
const crowded = [...notes(300, { step: 0, newest: T + 1 }), ...events]
const always = (action) => ({ faults: [{ on: 'every', ...action }] })
const among = (some) => {
  const ids = new Set(idsOf(some))
  return ({ id }) => ids.has(id)
}
const without = (hidden) => events.filter((event) => !hidden(event))

describe('hints', () => {
  test('cagliostr: finish on an exact fit', async () => {
    const result = await query({ events, cap: 260 })
    expect(result.status).toMatchObject({ evidence: 'finish', events: 260, requests: 1 })
  })

  test.each([
    ['newest', 0],
    ['middle', 80],
    ['oldest', 150],
  ])('cagliostr: more with no events, where the %s rows are hidden', async (_, from) => {
    const hiddenAfterLimit = among(events.slice(from, from + 110))
    expectComplete(await query({ ...plain, hints: true, hiddenAfterLimit }), without(hiddenAfterLimit))
  })

  test('cagliostr: gift wraps are withheld with a finish, unless the reader signs in eagerly', async () => {
    const wraps = notes(5, { kind: 1059 })
    const relay = { events: wraps, auth: { protects: { kinds: [1059] }, unauthenticated: 'hide' } }
    const anonymous = await query(relay, {}, {}, { signer: testAuthor() })
    expectComplete(anonymous, [])
    expect(anonymous.status.authenticatedAs).toBeUndefined()
    expectComplete(await query(relay, {}, {}, { signer: testAuthor(), auth: 'eager' }), wraps)
  })

  const relayer = { ...plain, hints: 'finish-when-short', info: { software: 'https://github.com/fiatjaf/relayer' } }

  test.each([undefined, { delayMs: 1000 }, { delayMs: 5000 }, 'never'])(
    'relayer: finish on a capped page, with NIP-11 fault %j',
    async (infoFault) => {
      const result = await query({ ...relayer, infoFault })
      expectComplete(result, events)
      expect(result.report.evidence).toBe('exhausted')
    },
  )

  test('relayer: with no NIP-11 to name it, confirmFinish gets everything', async () => {
    expectComplete(await query({ ...relayer, infoFault: 'missing' }, {}, { confirmFinish: true }), events)
  })

  test('relayer: finish on a crowded second', async () => {
    expectHonest(await query({ ...relayer, events: crowded }), crowded, 'tie')
  })

  test('an object in place of hints', async () => {
    expectComplete(await query({ ...plain, hints: { always: { more: false } } }), events)
  })
})

describe('limits and order', () => {
  test.each([100, 300, 500, 1000, 1500])('a cap of %i', async (cap) => {
    expectComplete(await query({ ...plain, events: notes(1600), cap }), notes(1600))
  })

  test.each([
    ['khatru: a quarter of the maximum', { cap: 400, overCap: { sends: 100 } }],
    ['nostream: a NOTICE', { cap: 400, overCap: { do: 'notice', text: 'Subscription rejected: Limit too high' } }],
  ])('%s for a limit that is too high', async (_, behaviour) => {
    expectComplete(await query({ ...plain, ...behaviour }), events)
    const tied = [...notes(200, { step: 0, newest: T + 1 }), ...events]
    expectComplete(await query({ ...plain, ...behaviour, events: tied }), tied)
  })

  test('khatru: a larger limit gives less of a crowded second', async () => {
    const stored = [...notes(600, { step: 0, newest: T + 1 }), ...events]
    expectHonest(await query({ ...plain, events: stored, cap: 500, overCap: { sends: 125 } }), stored, 'tie')
  })

  test('nostream: no limit gives the oldest, and filters share a cap', async () => {
    const stored = [...events, ...notes(150, { kind: 7 })]
    const relay = { ...plain, events: stored, withoutLimit: 'oldest', sharedCap: true }
    expectComplete(await query(relay, [{ kinds: [1] }, { kinds: [7] }]), stored)
  })

  test.each([
    ['every other event', among(events.filter((_, index) => index % 2))],
    ['nine in ten', among(events.filter((_, index) => index % 10))],
    ['most of the first page', among(events.slice(0, 99))],
    ['a run across a page edge', among(events.slice(60, 150))],
  ])('strfry, nostream: %s hidden after the limit', async (_, hiddenAfterLimit) => {
    expectComplete(await query({ ...plain, hiddenAfterLimit }), without(hiddenAfterLimit))
  })

  test('strfry, nostream: a whole page hidden with no hint looks like the end, and is only called exhausted', async () => {
    const result = await query({ ...plain, hiddenAfterLimit: among(events.slice(50, 200)) })
    expect(result.status).toMatchObject({ evidence: 'exhausted', events: 50 })
  })

  test('khatru: holes under a small limit with many authors', async () => {
    const feed = byAuthors(events, (index) => index % 30)
    const result = await query({ ...plain, events: feed, holes: { upToLimit: 99 } }, { authors: hexes(30), limit: 10 })
    expect(idsOf(result.events).sort()).toEqual(idsOf(feed.slice(0, 10)).sort())
  })

  test('khatru: an event takes a place for each tag value', async () => {
    const tags = [
      ['t', 'a'],
      ['t', 'b'],
    ]
    const relay = { ...plain, repeatsPerTagValue: true }
    for (const stored of [notes(260, { tags }), notes(70, { tags, step: 0 })]) {
      const padded = [...stored, ...notes(150, { kind: 7 })]
      expectComplete(await query({ ...relay, events: padded }, { '#t': ['a', 'b'] }), stored)
    }
  })

  test.each([{ tieOrder: 'highest-id' }, { tieOrder: 'varying' }, { order: 'ascending' }])('%j', async (behaviour) => {
    const stored = notes(260, { perSecond: 9 })
    expectComplete(await query({ ...plain, events: stored, ...behaviour }), stored)
  })

  describe.each(['since', 'until', 'both'])('old nostr-rs-relay, relayer: exclusive %s', (exclusiveBounds) => {
    const stored = notes(260, { perSecond: 7 })
    test.each([{}, { since: T - 30, until: T - 2 }, { since: T - 5, until: T - 5 }])('%j', async (filter) => {
      const { since = 0, until = T } = filter
      const wanted = stored.filter(({ created_at }) => created_at >= since && created_at <= until)
      expectComplete(await query({ ...plain, events: stored, exclusiveBounds }, filter), wanted)
    })

    test('a crowded second', async () => {
      expectHonest(await query({ ...plain, events: crowded, exclusiveBounds }), crowded, 'tie')
    })
  })

  test('until 0 is ignored, and a negative until wraps', async () => {
    const stored = [...events, ...notes(9, { newest: 2, perSecond: 3 })]
    const relay = { ...plain, events: stored, ignoresUntilZero: true, wrapsNegativeUntil: true }
    expectComplete(await query(relay), stored)
    expectComplete(await query(relay, { until: 0 }), stored.slice(-3))
  })

  test('an empty list would match everything, so it is not sent', async () => {
    const result = await query({ ...plain, ignoresEmptyLists: true }, { authors: [] })
    expectComplete(result, [])
    expect([result.report.evidence, result.relay.connectionAttempts]).toEqual(['filter', 0])
  })

  test.each(['no-eose', 'full-page'])('nostr-rs-relay, cagliostr: limit 0 gets %s', async (limitZero) => {
    const result = await query({ ...plain, limitZero }, { limit: 0 })
    expect([result.events, result.status.state, result.elapsedMs]).toEqual([[], 'limited', 0])
  })

  describe.each([
    ['cagliostr: tags ORed', 'any-condition', [['t', 'art']], true],
    [
      'khatru: tags as substrings',
      'substring',
      [
        ['t', 'party'],
        ['g', 'x'],
      ],
      false,
    ],
  ])('%s', (_, tagMatching, strayTags, hints) => {
    test.each([
      ['mixed in', (index) => index % 3 === 0],
      ['filling whole pages', (index) => index < 10 || index > 240],
      ['filling the first pages', (index) => index > 240],
    ])('strays %s', async (_, isWanted) => {
      const stored = notes(260, {
        tags: (index) =>
          isWanted(index)
            ? [
                ['t', 'art'],
                ['g', 'x'],
              ]
            : strayTags,
      })
      const result = await query({ ...plain, events: stored, tagMatching, hints }, { '#t': ['art'], '#g': ['x'] })
      expectComplete(
        result,
        stored.filter((_, index) => isWanted(index)),
      )
    })
  })
})

describe('size of a filter', () => {
  const stored = byAuthors(
    notes(60, { kind: (index) => 40 + (index % 25), tags: (index) => [['t', `${index * 4}`]] }),
    (index) => index * 40,
  )
  const filters = {
    authors: { authors: hexes(2400) },
    ids: { ids: [...hexes(1000), ...idsOf(stored)] },
    kinds: { kinds: range(25).map((index) => 40 + index) },
    tags: { '#t': range(250).map(String) },
  }

  describe.each([
    ['khatru', { do: 'notice-then-empty-eose', text: 'too many values' }],
    ['relayer', { do: 'empty-eose' }],
  ])('%s, and the frame limit of strfry', (_, action) => {
    test.each(Object.keys(filters))('many %s', async (list) => {
      const maxValues = { ids: 500, authors: 500, kinds: 10, tagValues: 100, ...action }
      const result = await query({ ...plain, events: stored, maxValues, maxMessageBytes: 131_072 }, filters[list])
      expectComplete(result, stored)
      expect(result.relay.connections).toBe(1)
    })
  })
})

// Subscription limits and rate limits are in relay/queue.test.ts, and the forms of AUTH in relay/auth.test.ts.
describe('refusals', () => {
  test.each([
    ['khatru: a store error', { do: 'notice-then-empty-eose', text: 'failed to fetch events' }],
    ['khatru: a bare store error', { do: 'notice-then-empty-eose', text: 'pq: relation does not exist' }],
    ['a polite store error', { do: 'notice-then-empty-eose', text: 'Query failed, thank you for your patience' }],
    ['relayer: EOSE and then CLOSED', { do: 'eose-then-closed', reason: 'restricted: members only' }],
  ])('%s is not an empty history', async (_, action) => {
    expectHonest(await query({ ...plain, ...always(action) }), events, 'refused')
  })

  test.each([60, 30])('nostr-rs-relay, cagliostr: large pages stop after %i events', async (afterEvents) => {
    const onReq = ({ events: page }) => (page.length > afterEvents ? { do: 'stall', afterEvents } : undefined)
    expectComplete(await query({ ...plain, onReq }), events)
  })

  test.each([
    { do: 'closed', reason: 'invalid: scraper' },
    { do: 'closed', reason: 'error: too broad' },
    { do: 'notice', text: 'blocked: no scraping' },
  ])('chorus: a broad filter gets %j', async (action) => {
    const result = await query({ ...plain, broadFilters: { maxLimit: 100, ...action } })
    expectComplete(result, events)
    expect(limitsAsked(result.relay).at(-1)).toBe(100)
  })

  describe.each([
    ['a history', events],
    ['no events', []],
  ])('a harmless NOTICE, with %s', (_, stored) => {
    test.each([
      'Welcome!',
      'Running version 1.2',
      'Payment is needed to post',
      'Authentication is required to post',
      'This relay has a rate limit',
      'Report any error to the admin',
    ])('%j on connect', async (greeting) => {
      expectComplete(await query({ ...plain, events: stored, greeting }), stored)
    })

    test('a plea with every page', async () => {
      const plea = always({ do: 'notice-then-page', text: 'Please donate' })
      expectComplete(await query({ ...plain, events: stored, ...plea }), stored)
    })
  })
})
