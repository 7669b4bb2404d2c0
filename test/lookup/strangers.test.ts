import { naddrEncode, neventEncode, nprofileEncode } from 'nostr-tools/nip19'
import { lookup } from 'rx-eose/lookup'
import { testAuthor } from 'rx-eose/testing'
import { describe, expect, test } from 'vitest'
import { expectReleased, hex, range, record } from '../support/fixtures'
import { pass, T, useVirtualTime } from '../support/harness'
import { answer, answers, finder, made, profileOf, until, verdictsOf } from './support'

useVirtualTime()

const at = (name) => `wss://${name}.example.com/`
const listOf = (author, names, createdAt = T) =>
  made(
    10_002,
    author,
    createdAt,
    names.map((name) => ['r', at(name)]),
  )

/** Relays in memory by name. Only `home` is the lookup's own. */
function network(byName, options = {}, poolOptions = {}) {
  const entries = Object.entries(byName).map(([name, each]) => ({ url: at(name), ...each }))
  const { pool, relays } = finder(entries, {}, poolOptions)
  const named = Object.fromEntries(Object.keys(byName).map((name, index) => [name, relays[index]]))
  return { pool, relays, ...named, find: lookup(pool, [at('home')], options) }
}

describe('hints', () => {
  test('are followed from every code that has them, and a hinted relay is asked only its own questions', async () => {
    const events = [made(0, 1), made(1, 1), made(30_023, 1, T, [['d', 'x']]), made(0, 2)]
    const { find, far } = network({ home: {}, far: { events } })
    const relays = [at('far')]
    const all = await answers([
      find.latest(nprofileEncode({ pubkey: hex(1), relays })),
      find.event(neventEncode({ id: events[1].id, relays })),
      find.latest(naddrEncode({ kind: 30_023, pubkey: hex(1), identifier: 'x', relays })),
      find.latest(profileOf(2)),
      find.all({ kinds: [1] }, { relays }),
    ])

    expect(verdictsOf(all)).toEqual(['found', 'found', 'found', 'absent', 'found'])
    expect(JSON.stringify(far.requests)).not.toContain(hex(2))
  })

  test('a dead one leaves only its own caller unknown, and the own relay is still asked once', async () => {
    const { find, home } = network({ home: { events: [made(0, 1)], hints: true }, dead: { connect: 'down' } })
    const all = await answers([find.latest({ ...profileOf(1), relays: [at('dead')] }), find.latest(profileOf(1))])

    expect(all).toMatchObject([{ verdict: 'unknown', unread: [{ relay: at('dead') }] }, { verdict: 'found' }])
    expect(home.requests).toHaveLength(1)
  })

  test('those that are private, invalid or too many are not dialled, and are listed', async () => {
    const note = made(1, 1)
    const byName = { home: {}, a: {}, b: {}, c: {}, d: {}, e: {}, inside: { url: 'ws://printer.lan/', events: [note] } }
    const { find, pool, inside, e } = network(byName)
    const relays = [inside.url, 'not a url', at('home'), ...['a', 'b', 'c', 'd', 'e'].map(at)]

    expect(await answer(find.event({ id: note.id, relays }))).toMatchObject({
      verdict: 'absent',
      skipped: [
        { relay: inside.url, why: 'private' },
        { relay: 'not a url', why: 'invalid' },
        { relay: e.url, why: 'limit' },
      ],
    })
    expect([inside.connectionAttempts, inside.infoRequests, e.connectionAttempts]).toEqual([0, 0, 0])
    const trusting = lookup(pool, [at('home')], { allowPrivate: true })
    expect((await answer(trusting.event({ id: note.id, relays }))).verdict).toBe('found')
  })

  test.each([
    [{}, 'unknown', 0],
    [{ allowAuth: true }, 'found', 1],
    [{ hints: false }, 'absent', 0],
  ])('with %j, one that wants a sign-in gives %s', async (options, verdict, auths) => {
    const note = made(1, 1)
    const { find, far } = network({ home: {}, far: { events: [note], auth: {} } }, options, { signer: testAuthor() })
    expect((await answer(find.event({ id: note.id, relays: [far.url] }))).verdict).toBe(verdict)
    expect(far.auths).toBe(auths)
  })

  test.each([false, true])('only maxSockets are open at once, and all get their turn (live: %s)', async (live) => {
    const far = range(20).map((author) => [`r${author}`, { events: [made(0, author)], latencyMs: 50 }])
    const { find, relays } = network({ home: {}, ...Object.fromEntries(far) }, { maxSockets: 4 })
    const views = range(20).map((author) =>
      record(find.latest(profileOf(author), { live, relays: [at(`r${author}`)] })),
    )
    let most = 0
    await until(() => {
      most = Math.max(most, relays.slice(1).filter(({ sockets }) => sockets > 0).length)
      return views.every(({ values }) => values.at(-1).verdict === 'found')
    })

    expect(most).toBe(4)
    await pass(100)
    expect(relays.slice(1).filter(({ subscriptions }) => subscriptions > 0)).toHaveLength(live ? 2 : 0)
    for (const view of views) view.stop()
    await expectReleased(...relays)
  })
})

describe('outbox', () => {
  test('each author is asked for where they write, and at home', async () => {
    const [newer, note, other, unlisted] = [made(0, 1, T + 1), made(1, 1), made(0, 2), made(0, 3)]
    const first = { ...listOf(1, ['one']), tags: [...listOf(1, ['one']).tags, ['r', at('inbox'), 'read']] }
    const { find, one, inbox, home } = network(
      {
        home: { events: [first, made(0, 1), unlisted], hints: true },
        index: { events: [listOf(2, ['two'])] },
        one: { events: [newer, note] },
        two: { events: [other] },
        inbox: {},
      },
      { outbox: true, indexRelays: [at('index')] },
    )
    const all = await answers([
      ...[1, 2, 3].map((author) => find.latest(profileOf(author))),
      find.event({ id: note.id, author: hex(1) }),
      find.all({ kinds: [1], authors: [hex(1)] }),
    ])

    expect(all).toMatchObject([
      ...[newer, other, unlisted, note].map((event) => ({ verdict: 'found', event })),
      { verdict: 'found', events: [note] },
    ])
    expect(JSON.stringify(one.requests)).not.toContain(hex(2))
    expect(inbox.connectionAttempts).toBe(0)
    expect(home.requests.filter(([{ kinds }]) => kinds?.[0] === 10_002)).toHaveLength(1)
    expect((await answer(find.latest(profileOf(2), { outbox: false }))).verdict).toBe('absent')
  })

  test('a newer list that comes late replaces the relays of the older one', async () => {
    const newer = made(0, 1, T + 1)
    const { find } = network(
      {
        home: { events: [listOf(1, ['gone'])] },
        index: { events: [listOf(1, ['moved'], T + 1)], latencyMs: 3000 },
        gone: { connect: 'down' },
        moved: { events: [newer] },
      },
      { indexRelays: [at('index')] },
    )
    expect(await answer(find.latest(profileOf(1), { outbox: true }))).toMatchObject({ verdict: 'found', event: newer })
  })

  test('a list that is unknown leaves the question unknown', async () => {
    const options = { outbox: true, indexRelays: [at('index')] }
    const { find } = network({ home: { events: [made(0, 1)] }, index: { connect: 'down' } }, options)
    expect(await answer(find.latest(profileOf(1)))).toMatchObject({
      verdict: 'unknown',
      unread: [{ relay: at('index'), reason: 'unreachable' }],
    })
  })

  test('so does a write relay past the limit', async () => {
    const names = range(17).map((number) => `r${number}`)
    const byName = { home: { events: [listOf(1, names)] }, ...Object.fromEntries(names.map((name) => [name, {}])) }
    const { unread } = await answer(network(byName, { outbox: true }).find.latest(profileOf(1)))
    expect(unread).toMatchObject([{ relay: at('r16'), reason: 'aborted' }])
  })
})
