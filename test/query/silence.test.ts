/** Silence is weak evidence: answers that look like the end on relays as they are deployed, and are not. */
import { audit } from 'rx-eose'
import { testAuthor } from 'rx-eose/testing'
import { describe, expect, test } from 'vitest'
import {
  cagliostr,
  EXPIRED,
  khatru,
  nosflare,
  nostream,
  nostrRsRelay,
  strfry,
  strfryAsShipped,
} from '../support/deployed'
import { byAuthors, hex, hexes, notes } from '../support/fixtures'
import {
  expectComplete,
  expectHonest,
  idsOf,
  NOW,
  now,
  pass,
  query,
  setUp,
  T,
  useVirtualTime,
  watch,
} from '../support/harness'

useVirtualTime()

const me = testAuthor(9)
const TO_ME = [['p', me.pubkey]]
const MINE = { authors: [testAuthor().pubkey] }
const NAMELESS = { hints: false, cap: 100 }
const SLOW_INFO = { infoFault: { delayMs: 8000 } }
const hidesExpired = { ...NAMELESS, hiddenAfterLimit: nostream.hiddenAfterLimit }
const silentOver = (most: number) => ({ ...NAMELESS, dislikes: ({ authors = [] }) => authors.length > most })

const old = (count: number, options = {}) => notes(count, { newest: T - 90_000, content: 'old', ...options })
const expired = (count: number, options = {}) => notes(count, { tags: [EXPIRED], ...options })
const letters = (count: number, options = {}) => notes(count, { kind: 4, tags: [['p', hex(1)]], ...options })
const crowd = (count: number) => notes(count, { step: 0, content: 'crowd' })
const spread = byAuthors(notes(20), (index) => index * 12)
const replies = notes(20, { tags: (index) => [['e', hex(index)]] })
const quoted = notes(3, { tags: [['t', 'x"y']] })
const manyTags = notes(3, { tags: [...'abcd'].map((name) => [name, 'x']) })
const FOUR_NAMES = { '#a': ['x'], '#b': ['x'], '#c': ['x'], '#d': ['x'] }
const thinned = notes(400, { tags: (index) => (index % 3 ? [] : [EXPIRED]) })
const profiles = byAuthors(notes(300, { kind: 0, step: 3600 }), (index) => (index * 7919) % 300)

async function verdictOf(behaviour, filter) {
  const { pool, urls } = setUp(behaviour)
  const { messages } = await watch(pool.relays(urls).pipe(audit(filter))).until()
  return messages[0].verdict
}

/** The relay, what it must deliver, what else it holds, and the filter. */
describe.each([
  ['strfry: 20 messages fill a small page', strfry, old(5), letters(20), { ...MINE, limit: 10 }],
  ['strfry: messages fill its largest page', strfry, old(30), letters(520), MINE],
  ['strfry: so many notes lie behind them that they are paged', strfry, old(600), letters(520), MINE],
  ['strfry: messages share a crowded second', strfry, crowd(480), letters(80, { step: 0 }), MINE],
  ['strfry: four tag names', strfry, manyTags, [], FOUR_NAMES],
  ['strfry: four, in one second', strfry, notes(2, { tags: manyTags[0].tags, step: 0 }), [], FOUR_NAMES],
  ['nostream: 20 expired events fill a small page', nostream, old(5), expired(20), { ...MINE, limit: 10 }],
  ['nostream: 500 fill a usual page', nostream, old(30), expired(500), MINE],
  [
    'nostream: 90 thin a second of 600',
    nostream,
    [...notes(500, { newest: T + 500 }), ...crowd(510)],
    expired(90, { step: 0 }),
    MINE,
  ],
  ['nostream: a tag value with a quote', nostream, quoted, old(5), { '#t': ['x"y'] }],
  ['nostream: such a value beside authors', nostream, quoted, old(5), { ...MINE, '#t': ['x"y'] }],
  [
    'expired events take places among 400 ids',
    hidesExpired,
    thinned.filter(({ tags }) => tags.length === 0),
    thinned.filter(({ tags }) => tags.length > 0),
    { ids: idsOf(thinned) },
  ],
  ['nosflare: 248 authors', nosflare, spread, [], { kinds: [1], authors: hexes(248) }],
  ['nosflare: the replies to 50 notes', nosflare, replies, [], { kinds: [1], '#e': hexes(50) }],
  ['a nameless relay: over 150 authors', silentOver(150), spread, [], { kinds: [1], authors: hexes(400) }],
  [
    'khatru: mentions come by kind',
    khatru,
    notes(1, { tags: TO_ME }),
    old(1, { kind: 7, tags: TO_ME }),
    { '#p': [me.pubkey], since: T - 500 },
  ],
  [
    'profiles come in no order',
    { ...NAMELESS, unorderedReplaceables: true },
    profiles,
    [],
    { kinds: [0], authors: hexes(300) },
  ],
])('%s', (_, behaviour, served, others, filter) => {
  const relay = { ...behaviour, events: [...others, ...served] }

  test('all is delivered', async () => expectComplete(await query(relay, filter), served))
  test('also when NIP-11 is slow', async () => expectComplete(await query({ ...relay, ...SLOW_INFO }, filter), served))
  test('an audit finds it', async () => expect(await verdictOf(relay, filter)).toBe('found'))
})

describe.each([
  ['nostr-rs-relay finds nothing for a broad filter', nostrRsRelay, notes(30), MINE, 'refused'],
  [
    'cagliostr does not find a tag with a relay hint',
    cagliostr,
    notes(3, { tags: [['e', hex(1), 'wss://hint.test']] }),
    { '#e': [hex(1)] },
    'protocol',
  ],
  ['strfry wants a sign-in for messages', strfry, letters(3, { tags: TO_ME }), { kinds: [1, 4] }, 'auth'],
  ['cagliostr says finish for gift wraps', cagliostr, letters(3, { kind: 1059 }), { kinds: [1059] }, 'auth'],
])('%s', (_, behaviour, events, filter, reason) => {
  const relay = { ...behaviour, events }

  test(`it is a gap: ${reason}`, async () => expectHonest(await query(relay, filter), events, reason))
  test('also when NIP-11 is slow', async () =>
    expectHonest(await query({ ...relay, ...SLOW_INFO }, filter), events, reason))
  test('an audit does not know', async () => expect(await verdictOf(relay, filter)).toBe('unknown'))
})

describe('listening with `limit: 0`, which has no history to show these faults', () => {
  const WRAPS = { kinds: [1059], '#p': [me.pubkey] }

  async function listen(behaviour, filter, poolOptions = {}) {
    const { pool, urls, relay } = setUp({ ...behaviour, events: notes(3, { tags: TO_ME }) }, poolOptions)
    const feed = watch(pool.query(urls, { ...filter, limit: 0 }, { live: true }))
    await pass(60_000)
    return { feed, relay }
  }

  test.each([
    ['cagliostr keeps gift wraps from strangers', cagliostr, WRAPS, 1059, 'asked'],
    ['strfry challenges only for private kinds', strfry, { '#p': [me.pubkey] }, 4, 'eager'],
  ])('signs in where %s', async (_, behaviour, filter, kind, auth) => {
    const { feed, relay } = await listen(behaviour, filter, { signer: me, auth })
    const news = notes(1, { kind, tags: TO_ME, newest: now() })
    relay.publish(...news)
    await pass(1000)
    expect(feed.events).toEqual(news)
  })

  test.each([
    ['cagliostr keeps gift wraps from strangers', cagliostr, WRAPS, 'auth'],
    ['nostr-rs-relay ignores a broad filter', nostrRsRelay, { '#p': [me.pubkey] }, 'refused'],
  ])('has a gap where %s', async (_, behaviour, filter, reason) => {
    expect((await listen(behaviour, filter)).feed.report.relays).toSatisfy((relays) =>
      Object.values(relays).every((status) => status.reason === reason),
    )
  })

  test('has neither a gap nor old events on a relay that has none of them', async () => {
    const { pool, urls } = setUp({ ...NAMELESS, events: notes(3, { newest: NOW + 1 }) })
    const feed = watch(pool.query(urls, { kinds: [1], limit: 0 }, { live: true }))
    await pass(60_000)
    expect([feed.status.state, feed.events]).toEqual(['limited', []])
  })
})

describe('hidden events', () => {
  test('one of them does not make a full second look roomy', async () => {
    const served = [...notes(200, { newest: T + 1000 }), ...crowd(149)]
    const [lowest] = expired(1)
    const events = [...served, { ...lowest, id: hex(0) }]
    expectHonest(await query({ ...hidesExpired, events }), served, 'tie')
  })

  test('a full page of them is a gap if the set that strfry offers does not come', async () => {
    const events = [...letters(520), ...old(5)]
    expectHonest(await query({ ...strfry, events, negentropy: 'silent' }, MINE), old(5), 'unpageable')
  })

  test('the search for what lies behind a recent page of them starts with recent times', async () => {
    const behind = notes(600, { newest: NOW - 8 * 86_400 })
    const result = await query({ ...strfry, events: [...letters(520, { newest: NOW - 60 }), ...behind] }, MINE)
    expectComplete(result, behind)
    expect(result.status.requests).toBeLessThan(10)
  })

  test('nostream is looked behind once it has refused its largest page', async () => {
    const events = [...expired(150), ...old(5)]
    const faults = [{ on: 1, do: 'closed', reason: 'blocked: no' }]
    const result = await query({ ...nostream, events, faults }, { until: T })
    expect(idsOf(result.events)).toEqual(idsOf(old(5)))
    expectHonest(result, old(5), 'unpageable')
  })

  test('on a relay that has shown them, older windows find what lies behind a full page', async () => {
    const thin = notes(300, { newest: T + 300, tags: (index) => (index % 7 || index < 100 ? [] : [EXPIRED]) })
    const result = await query({ ...hidesExpired, events: [...thin, ...expired(150), ...old(5)] })
    expect(idsOf(result.events)).toEqual(expect.arrayContaining(idsOf(old(5))))
    expectHonest(result, old(5), 'unpageable')
  })
})

describe('an empty answer to a long list', () => {
  const filter = { kinds: [1], authors: hexes(400) }

  test('costs a sample and a control when it is true, and only once on a pool', async () => {
    const result = await query({ ...NAMELESS, events: notes(20) }, filter)
    expectComplete(result, [])
    const again = await watch(result.pool.query(result.urls, filter)).until()
    expect([result.status.requests, again.status.requests]).toEqual([3, 1])
  })

  test('costs nothing with a finish', async () => {
    expect((await query({ events: notes(20) }, filter)).status).toMatchObject({ evidence: 'finish', requests: 1 })
  })

  test('is no better for the malformed frames on it', async () => {
    const faults = [{ on: 'every', do: 'garbage' }]
    expectComplete(await query({ ...silentOver(150), events: spread, faults }, filter), spread)
  })
})

describe('private kinds on strfry', () => {
  const [mentions, wraps] = [old(10, { tags: TO_ME }), notes(500, { kind: 1059, tags: TO_ME })]
  const inbox = { kinds: [1, 1059], '#p': [me.pubkey] }
  const events = [...wraps, ...mentions]

  test('travel alone, which draws the challenge', async () => {
    expectComplete(await query({ ...strfry, events }, inbox, {}, { signer: me }), events)
  })

  test.each([
    ['no signer', strfry, {}],
    ['a sign-in that cannot work', strfryAsShipped, { signer: me }],
  ])('are the only gap with %s', async (_, behaviour, pool) => {
    const result = await query({ ...behaviour, events }, inbox, {}, pool)
    expect(idsOf(result.events)).toEqual(idsOf(mentions))
    expectHonest(result, events, 'auth')
  })

  test('reach an eager reader whose filter names no kinds', async () => {
    expectComplete(await query({ ...strfry, events }, {}, {}, { signer: me, auth: 'eager' }), events)
  })
})

test('a page that was not cut off says nothing of the order of later ones', async () => {
  const tagged = (count, newest) => notes(count, { newest, tags: [['t', 'a']] })
  const filter = { ...MINE, kinds: [1], '#t': ['a'] }
  const [few, many] = [tagged(20, T - 9000), tagged(250, T)]
  const { pool, urls } = setUp({ ...NAMELESS, tagLookup: 'id-order', events: [...many, ...few] })
  expectComplete(await watch(pool.query(urls, { ...filter, until: T - 9000 })).until(), few)
  expectComplete(await watch(pool.query(urls, filter)).until(), [...many, ...few])
})

test('khatru is not trusted with mentions for having found them by another tag', async () => {
  const tags = [...TO_ME, ['t', 'a']]
  const events = [...notes(1, { tags }), ...old(1, { kind: 7, tags })]
  const filter = { '#p': [me.pubkey], since: T - 500 }
  const { pool, urls } = await query({ ...khatru, events }, { ...filter, '#t': ['a'] })
  expectComplete(await watch(pool.query(urls, filter)).until(), events.slice(0, 1))
})

test('nor for refusing the control', async () => {
  const events = [...notes(1, { tags: TO_ME }), ...old(1, { kind: 7, tags: TO_ME })]
  const dislikes = ({ limit }) => limit <= 20 && { do: 'closed', reason: 'blocked: no' }
  const result = await query({ ...khatru, events, dislikes }, { '#p': [me.pubkey], since: T - 500 })
  expectComplete(result, events.slice(0, 1))
})

test.each([
  ['it finds a tag with a relay hint', { tagsNotFound: [] }, ['wss://hint.test']],
  ['it holds no such tag', {}, []],
])('cagliostr raises no alarm about tags if %s', async (_, behaviour, hint) => {
  const events = notes(3, { tags: [['e', hex(1), ...hint]] })
  expectComplete(await query({ ...cagliostr, ...behaviour, events }, { '#e': [hex(1)] }), events)
})

describe('reconcile raises no alarm', () => {
  const mixed = [...letters(30, { step: 2 }), ...notes(40)]
  const kinds = notes(20, { kind: (index) => (index % 2 ? 7 : 1) })

  test.each([
    ['for a second of 560 on strfry', strfry, crowd(560), { kinds: [1] }, crowd(560)],
    ['for time bounds only on strfry', strfry, mixed, { since: T - 100 }, notes(40)],
    ['for ids and kinds on khatru', khatru, kinds, { ids: idsOf(kinds), kinds: [1] }, kinds.filter((e) => e.kind < 7)],
  ])('%s', async (_, behaviour, events, filter, served) => {
    expectComplete(await query({ ...behaviour, events }, filter, { reconcile: true }), served)
  })
})

describe('halving is bounded', () => {
  const filter = { kinds: [1], authors: hexes(2000) }

  test('on a relay that finds every filter too large', async () => {
    const result = await query({ faults: [{ on: 'every', do: 'closed', reason: 'invalid: filter too large' }] }, filter)
    expectHonest(result, spread, 'refused')
    expect(result.relay.requests.length).toBeLessThan(150)
  })

  test('and takes the list that the relay has named', async () => {
    const maxValues = { kinds: 2, do: 'closed', reason: 'invalid: too many kinds' }
    const result = await query({ events: spread, maxValues }, { kinds: [1, 6, 7, 16], authors: hexes(400) })
    expectComplete(result, spread)
    expect(result.relay.requests.map(([{ authors }]) => authors.length)).toEqual([400, 400, 400])
  })

  test('for sets on a relay with very short messages', async () => {
    const info = { limitation: { max_message_length: 2048 } }
    const relay = { events: spread, info, maxMessageBytes: 2048, negentropy: 'answers' }
    const result = await query(relay, filter, { reconcile: true })
    expectComplete(result, spread)
    expect(result.relay.received.length).toBeLessThan(600)
  })
})
