import { describe, expect, it } from 'vitest'
import type { Filter } from '../../src/protocol/filter'
import { type Action, type TestRelayOptions, testAuthor, unsignedEvents } from '../../src/testing'
import { brief, connected, NEWEST } from './client'

const TAGS = [
  [
    ['t', 'cat'],
    ['t', 'dog'],
  ],
  [['t', 'cats']],
  [['g', 'x']],
]
const events = unsignedEvents(5, { author: (i) => i % 2, tags: (i) => TAGS[i] ?? [] })
const authors = [testAuthor(0).pubkey, testAuthor(1).pubkey]
const ids = events.slice(0, 1).map(({ id }) => id)
const [FINISH, MORE] = ['EOSE ["finish"]', 'EOSE ["more"]']
const ALL = [0, 1, 2, 3, 4, FINISH]
const extra = unsignedEvents(1, { content: () => 'extra 99' })

describe('declared behaviour', () => {
  it.each<[TestRelayOptions, Filter | Filter[], unknown[]]>([
    [{ cap: 5 }, {}, ALL],
    [{}, { since: NEWEST - 2, until: NEWEST - 1 }, [1, 2, FINISH]],
    [{}, { authors: [] }, [FINISH]],
    [{}, { until: 0 }, [FINISH]],
    [{}, { limit: 0 }, [MORE]],
    [{}, { search: 'EVENT 3' }, [3, FINISH]],
    [{}, [{ until: NEWEST - 4 }, { ids }, { limit: 1 }], [0, 4, MORE]],
    [{}, { limit: -1 }, ['CLOSED invalid: malformed filter']],
    [{ hints: false }, { ids }, [0, 'EOSE']],
    [{ hints: 'finish-only' }, { limit: 1 }, [0, 'EOSE']],
    [{ hints: 'more-only' }, { ids }, [0, 'EOSE']],
    [{ hints: 'finish-when-short', cap: 1 }, { limit: 1 }, [0, 'EOSE']],
    [{ hints: 'finish-when-short', cap: 1 }, { limit: 2 }, [0, FINISH]],
    [{ hints: { always: { more: true } } }, { ids }, [0, 'EOSE {"more":true}']],
    [{ cap: 4, overCap: { sends: 1 } }, { limit: 5 }, [0, MORE]],
    [{ cap: 4, overCap: { sends: 1 } }, { limit: 4 }, [0, 1, 2, 3, MORE]],
    [{ cap: 4, overCap: { do: 'notice', text: 'too high' } }, { limit: 5 }, ['NOTICE too high']],
    [{ cap: 2, withoutLimit: 'oldest' }, {}, [4, 3, MORE]],
    [{ limitZero: 'no-eose' }, { limit: 0 }, []],
    [{ limitZero: 'full-page' }, { limit: 0 }, ALL],
    [{ cap: 2, sharedCap: true }, [{ ids }, { until: NEWEST - 3 }], [0, 3, MORE]],
    [{ hiddenAfterLimit: { ids } }, { limit: 1 }, [MORE]],
    [{ hiddenAfterLimit: (event) => event.tags.length > 0, hints: false }, { limit: 4 }, [3, 'EOSE']],
    [{ holes: { upToLimit: 2 } }, { authors, limit: 2 }, [0, 2, MORE]],
    [{ holes: { upToLimit: 2 } }, { authors, limit: 3 }, [0, 1, 2, MORE]],
    [{ repeatsPerTagValue: true }, { '#t': ['cat', 'dog', 'cats'], limit: 2 }, [0, 0, MORE]],
    [{ order: 'ascending' }, { limit: 2 }, [1, 0, MORE]],
    [{ exclusiveBounds: 'both' }, { since: NEWEST - 2, until: NEWEST }, [1, FINISH]],
    [{ ignoresFields: ['until'] }, { until: 5 }, ALL],
    [{ ignoresUntilZero: true }, { until: 0 }, ALL],
    [{ wrapsNegativeUntil: true }, { until: -1 }, ALL],
    [{ ignoresEmptyLists: true }, { authors: [] }, ALL],
    [{ tagMatching: 'substring' }, { '#t': ['cat'] }, [0, 1, FINISH]],
    [{ tagMatching: 'any-condition' }, { '#t': ['cat'], '#g': ['x'] }, [0, 2, FINISH]],
    [{ maxValues: { authors: 1, do: 'empty-eose' } }, { authors }, ['EOSE']],
    [{ maxValues: { authors: 2, do: 'empty-eose' } }, { authors }, ALL],
    [{ maxValues: { tagValues: 1, do: 'empty-eose' } }, { '#t': ['cat'], '#g': ['x'] }, ['EOSE']],
    [{ broadFilters: { maxLimit: 1, do: 'closed', reason: 'no' } }, { limit: 2 }, ['CLOSED no']],
    [{ broadFilters: { maxLimit: 1, do: 'closed', reason: 'no' } }, { authors }, ALL],
    [{ closesIdsQueries: 'after-eose' }, { ids }, [0, FINISH, 'CLOSED ']],
    [{ closesIdsQueries: 'instead-of-eose' }, { ids }, [0, 'CLOSED ']],
    [{ idsInListOrder: true, cap: 2 }, { ids: [4, 2, 0].map((index) => events[index].id) }, [2, 4, MORE]],
    [{ idsOverrideFilter: true }, { ids, kinds: [7], until: 1 }, [0, FINISH]],
    [{ tagLookup: 'first-value' }, { '#t': ['cats', 'cat'] }, [1, FINISH]],
    [{ tagLookup: 'one-name' }, { '#t': ['cat'] }, [0, FINISH]],
    [{ greeting: 'hello' }, { ids }, ['NOTICE hello', 0, FINISH]],
  ])('%j answers %j', async (options, filters, expected) => {
    const { client } = await connected({ events, ...options })
    expect(await client.req(...[filters].flat())).toEqual(expected)
  })

  it('orders and completes a crowded second as declared', async () => {
    const tied = unsignedEvents(30, { step: 0 })
    const { relay, client } = await connected({ events: tied, cap: 3 })
    const byId = brief(relay.events.map((event) => ['EVENT', '', event]))
    expect(await client.req({})).toEqual([...byId.slice(0, 3), MORE])
    relay.configure({ tieOrder: 'highest-id' })
    expect(await client.req({})).toEqual([...byId.toReversed().slice(0, 3), MORE])
    relay.configure({ tieOrder: 'varying' })
    expect(await client.req({})).not.toEqual(await client.req({}))
    relay.configure({ tieOrder: undefined, maxTies: 27 })
    expect(await client.req({})).toEqual([...byId, FINISH])
  })

  it.each<[Action, unknown[]]>([
    [{ do: 'notice', text: 'full' }, ['NOTICE full']],
    [{ do: 'closed', reason: 'full' }, ['CLOSED full']],
    [{ do: 'page-then-notice', text: 'full' }, [0, FINISH, 'NOTICE full']],
  ])('turns away a subscription too many with %j', async (action, expected) => {
    const { relay, client } = await connected({ events, maxSubscriptions: { max: 1, ...action } })
    await client.req({})
    expect(await client.req({ ids })).toEqual(expected)
    client.send('CLOSE', 's1')
    expect([await client.req({}), relay.peakSubscriptions]).toEqual([ALL, 1])
  })

  it('survives malformed messages', async () => {
    const { client } = await connected({ events })
    for (const frame of ['', '{}', '[]', '["EVENT",7]', '["WHAT","a"]']) client.socket.send(frame)
    expect((await client.drain()).map(([verb]) => verb)).toEqual(Array(5).fill('NOTICE'))
    expect(await client.req({})).toEqual(ALL)
  })
})

describe('faults', () => {
  it.each<[Action, unknown[], number]>([
    [{ do: 'stall' }, [0, 1], 1],
    [{ do: 'stall', afterEvents: 1 }, [0], 1],
    [{ do: 'silence' }, [], 1],
    [{ do: 'closed', reason: 'x', afterEvents: 1 }, [0, 'CLOSED x'], 0],
    [{ do: 'eose-then-closed', reason: 'x' }, ['EOSE', 'CLOSED x'], 0],
    [{ do: 'page-then-closed', reason: 'x' }, [0, 1, MORE, 'CLOSED x'], 0],
    [{ do: 'notice', text: 'x' }, ['NOTICE x'], 0],
    [{ do: 'notice-then-page', text: 'x' }, ['NOTICE x', 0, 1, MORE], 1],
    [{ do: 'notice-then-empty-eose', text: 'x' }, ['NOTICE x', 'EOSE'], 1],
    [{ do: 'raw', frames: ['<$id>'], afterEvents: 1 }, [0, 'RAW <s1>', 1, MORE], 1],
    [{ do: 'inject', events: extra, at: 'start' }, [99, 0, 1, MORE], 1],
    [{ do: 'inject', events: extra, at: 'middle' }, [0, 99, 1, MORE], 1],
    [{ do: 'inject', events: extra }, [0, 1, 99, MORE], 1],
    [{ do: 'replace', events: extra }, [99, MORE], 1],
    [{ do: 'hints', hints: ['finish'] }, [0, 1, FINISH], 1],
    [{ do: 'challenge-flood', count: 2 }, ['AUTH flood-0', 'AUTH flood-1', 0, 1, MORE], 1],
  ])('%j', async (action, expected, open) => {
    const { relay, client } = await connected({ events, cap: 2, faults: [{ on: 1, ...action }] })
    expect([await client.req({}), relay.subscriptions]).toEqual([expected, open])
    expect(await client.req({})).toEqual([0, 1, MORE])
  })

  it('sends garbage around a page that is whole', async () => {
    const { client } = await connected({ events, faults: [{ on: 'every', do: 'garbage' }] })
    const answer = await client.req({})
    expect(answer).toContain('RAW not json')
    expect(answer.slice(-6)).toEqual(ALL)
  })

  it('strikes REQs by number across connections, and combines faults', async () => {
    const { connect } = await connected({
      faults: [
        { on: [1, 3], do: 'empty-eose' },
        { on: { from: 3 }, do: 'notice-then-page', text: 'x' },
      ],
    })
    const answers = []
    for (let i = 0; i < 4; i++) answers.push(await (await connect()).req({}))
    expect(answers).toEqual([['EOSE'], [FINISH], ['NOTICE x', 'EOSE'], ['NOTICE x', FINISH]])
  })

  it('lets a hook rewrite the page, and holds what it publishes until after the EOSE', async () => {
    const { relay, client } = await connected({ events, cap: 2 })
    relay.configure({
      onReq: (req) => {
        relay.publish(...extra)
        return { do: 'replace', events: req.events.slice(req.number) }
      },
    })
    expect(await client.req({})).toEqual([1, MORE, 99])
  })

  it('tells a hook which connection a REQ came on', async () => {
    const seen = []
    const { client, connect } = await connected({ onReq: ({ connection }) => void seen.push(connection) })
    for (const each of [client, await connect(), client]) await each.req({})
    expect(seen).toEqual([1, 2, 1])
  })
})
