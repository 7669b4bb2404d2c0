import { nip77 } from 'nostr-tools'
import { verifyEvent } from 'nostr-tools/pure'
import { describe, expect, it } from 'vitest'
import type { NostrEvent } from '../../src/protocol/event'
import type { Filter } from '../../src/protocol/filter'
import { type Behaviour, signedEvents, testAuthor, unsignedEvents } from '../../src/testing'
import { authEvent, type Client, connected, NEWEST } from './client'

const idsOf = (events: NostrEvent[]): Set<string> => new Set(events.map(({ id }) => id))

async function reconcile(client: Client, ours: NostrEvent[], filter: Filter = { kinds: [1] }) {
  const storage = new nip77.NegentropyStorageVector()
  for (const event of ours) storage.insert(event.created_at, event.id)
  storage.seal()
  const initiator = new nip77.Negentropy(storage)
  const [have, need] = [new Set<string>(), new Set<string>()]
  let replies = await client.ask('NEG-OPEN', 'n', filter, initiator.initiate())
  for (;;) {
    const next = initiator.reconcile(replies[0]?.[2] as string, have.add.bind(have), need.add.bind(need))
    if (next === null) return { have, need }
    replies = await client.ask('NEG-MSG', 'n', next)
  }
}

describe('NIP-77', () => {
  const spread = unsignedEvents(6000, { perSecond: 7, step: 300 })
  const crowded = unsignedEvents(2000, { step: 0 })
  const shares: [string, (i: number) => boolean, (i: number) => boolean][] = [
    ['equal sets', () => true, () => true],
    ['an empty client', () => false, () => true],
    ['an empty relay', () => true, () => false],
    ['a few differences', (i) => i % 501 !== 0, (i) => i % 703 !== 1],
    ['many differences', (i) => i % 3 !== 0, (i) => i % 5 !== 0],
  ]

  it.each(shares)("agrees with nostr-tools' initiator on %s", async (_, inClient, inRelay) => {
    for (const all of [...[0, 1, 31, 32, 33, 500, 1001, 6000].map((size) => spread.slice(0, size)), crowded]) {
      const where = (test: (i: number) => boolean): NostrEvent[] => all.filter((_, i) => test(i))
      const { client } = await connected({ events: where(inRelay), negentropy: 'answers' })
      const { have, need } = await reconcile(client, where(inClient))
      expect([...have].sort()).toEqual([...idsOf(where((i) => inClient(i) && !inRelay(i)))].sort())
      expect([...need].sort()).toEqual([...idsOf(where((i) => inRelay(i) && !inClient(i)))].sort())
    }
  })

  it('can cut its set at the cap', async () => {
    const { client } = await connected({ events: spread.slice(0, 50), cap: 14, negentropy: 'capped' })
    expect((await reconcile(client, [])).need).toEqual(idsOf(spread.slice(0, 14)))
  })

  const kinds = [4, 1, 7, 1]
  const mixed = unsignedEvents(4, { kind: (i) => kinds[i], tags: [['p', 'a']] })
  it.each<[Behaviour, Filter, number[]]>([
    [{ privateKinds: [4] }, { limit: 2 }, [1, 2]],
    [{ privateKinds: [4], setsHideAfterLimit: true }, { limit: 2 }, [1]],
    [{ privateKinds: [4], setsListHidden: true }, { since: NEWEST - 1 }, [0, 1]],
    [{ privateKinds: [4], setsListHidden: true }, { kinds: [1, 4] }, [1, 3]],
    [{ privateKinds: [4], setsListHidden: true }, { limit: 9 }, [1, 2, 3]],
    [{ visibility: { allows: ({ kind }) => kind === 1 }, setsListHidden: true }, {}, [1, 3]],
    [{ scansMentionsByKind: true }, { '#p': ['a'], since: NEWEST - 1 }, []],
    [{ scansMentionsByKind: true }, { '#p': ['a'], until: 1e9, limit: 2 }, [0, 2]],
    [{ idsOverrideFilter: true }, { ids: [mixed[0].id], kinds: [1] }, [0]],
  ])('with %j lists for %j', async (behaviour, filter, expected) => {
    const { client } = await connected({ events: mixed, negentropy: 'answers', ...behaviour })
    expect((await reconcile(client, [], filter)).need).toEqual(idsOf(expected.map((index) => mixed[index])))
  })

  it('can take no account of a sign-in', async () => {
    const { relay, client } = await connected({
      events: mixed,
      negentropy: 'answers',
      auth: { unauthenticated: 'hide' },
    })
    await client.ask('AUTH', await authEvent(relay.url, 'challenge-1'))
    expect((await reconcile(client, [])).need.size).toBe(2)
    relay.configure({ setsIgnoreAuth: true })
    expect((await reconcile(client, [])).need.size).toBe(0)
  })

  it.each<[Behaviour['negentropy'], string, unknown[]]>([
    [undefined, '61', [['NOTICE', 'error: unknown message type NEG-OPEN']]],
    ['silent', '61', []],
    [{ error: 'blocked: too big' }, '61', [['NEG-ERR', 'n', 'blocked: too big']]],
    ['answers', '62', [['NEG-MSG', 'n', '61']]],
    ['answers', '610000', [['NEG-ERR', 'n', 'invalid: the message ends early']]],
  ])('in mode %j answers %s', async (negentropy, message, expected) => {
    const { client } = await connected({ negentropy })
    expect(await client.ask('NEG-OPEN', 'n', {}, message)).toEqual(expected)
  })
})

describe('COUNT', () => {
  it.each<[Behaviour['count'], unknown[]]>([
    ['honest', [{ count: 4 }]],
    ['capped', [{ count: 2 }]],
    ['includes-hidden', [{ count: 5 }]],
    ['refused', ['blocked: this relay does not count']],
    ['silent', []],
  ])('%s', async (count, expected) => {
    const { client } = await connected({
      events: unsignedEvents(5),
      cap: 2,
      count,
      hiddenAfterLimit: { since: NEWEST },
    })
    expect((await client.ask('COUNT', 'c', {}, { limit: 1 })).map((reply) => reply[2])).toEqual(expected)
  })
})

describe('test events', () => {
  const options = { newest: 100, step: 10, perSecond: 2, kind: 7, author: (i: number) => i % 2, tags: [['t', 'a']] }

  it('follow their options', () => {
    const events = unsignedEvents(3, options)
    expect(events.map((event) => event.created_at)).toEqual([100, 100, 90])
    expect(events[1]).toMatchObject({ kind: 7, pubkey: testAuthor(1).pubkey, tags: [['t', 'a']] })
    expect(idsOf(events).size).toBe(3)
  })

  it('are signed validly and repeatably, also when large', async () => {
    const events = await signedEvents(3, options)
    expect(await signedEvents(3, options)).toEqual(events)
    expect(idsOf(events)).toEqual(idsOf(unsignedEvents(3, options)))
    const large = await signedEvents(1, { content: 'x'.repeat(2_000_000) })
    expect([...events, ...large].map((event) => verifyEvent(event))).toEqual([true, true, true, true])
  })
})
