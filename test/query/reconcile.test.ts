import { RelayPool } from 'rx-eose'
import { inMemory, signedEvents, TestRelay, testAuthor, unsignedEvents } from 'rx-eose/testing'
import { describe, expect, it, onTestFinished } from 'vitest'
import { responder } from '../../src/testing/negentropy'
import { expectComplete, expectHonest, idsOf, NOW, query, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const NOTES = { kinds: [1] }
const history = unsignedEvents(350)
const alwaysFinish = { hints: { always: ['finish'] } }
const check = (relay, filter: unknown = NOTES, pool = {}) => query(relay, filter, { reconcile: true }, pool)
const sent = (relay, verb: string) => relay.received.filter(([first]) => first === verb)
const crowd = (count: number) => unsignedEvents(count, { step: 0, content: 'crowd' })
const newer = unsignedEvents(5, { newest: T + 100, content: 'newer' })
const older = unsignedEvents(5, { newest: T - 100, content: 'older' })

/** Runs a query against a relay whose NIP-77 side is `answer`: it gets each NEG frame, and returns the reply. */
async function withNegentropy(options, answer, filter: unknown = NOTES, queryOptions = { reconcile: true }) {
  const relay = new TestRelay({ ...options, negentropy: 'silent' })
  const transport = inMemory([relay])
  class Tapped extends transport.WebSocket {
    send(text: string) {
      super.send(text)
      const frame = JSON.parse(text)
      const reply = ['NEG-OPEN', 'NEG-MSG'].includes(frame[0]) && answer(frame, relay)
      if (reply) relay.broadcast(typeof reply === 'string' ? ['NEG-MSG', frame[1], reply] : reply)
    }
  }
  const pool = new RelayPool({ ...transport, WebSocket: Tapped, verify: false })
  onTestFinished(() => pool.close())
  return Object.assign(await watch(pool.query([relay.url], filter, queryOptions)).until(), { relay })
}

/** A true responder over whatever `select` makes of the filter. */
function listing(select) {
  let respond = responder([])
  return (frame) => {
    if (frame[0] === 'NEG-OPEN') respond = responder(select(frame[2]))
    return respond(frame.at(-1))
  }
}
const within = (events, { since = 0, until = Infinity }) =>
  events.filter(({ created_at }) => created_at >= since && created_at <= until)

describe('the cross-check', () => {
  it.each([0, 1, 2, 19, 20, 31, 32, 100, 350])('reconciles %i events, and closes what it opened', async (count) => {
    const events = history.slice(0, count)
    const result = await check({ events, cap: 100, negentropy: 'answers' })
    expectComplete(result, events)
    expect(result.report.evidence).toBe('reconciled')
    expect(sent(result.relay, 'NEG-CLOSE')).toHaveLength(sent(result.relay, 'NEG-OPEN').length)
  })

  it('is not sent unless asked for, nor for a filter with a limit', async () => {
    const relay = { events: history, negentropy: 'answers' }
    expect(sent((await query(relay)).relay, 'NEG-OPEN')).toEqual([])
    expect(sent((await check(relay, { limit: 5 })).relay, 'NEG-OPEN')).toEqual([])
  })

  it('fetches what a false finish left out', async () => {
    const result = await check({ events: history, cap: 100, negentropy: 'answers', ...alwaysFinish })
    expectComplete(result, history)
    expect(result.report.evidence).toBe('reconciled')
  })

  it('fetches what lies behind a page of hidden events', async () => {
    const hiddenAfterLimit = ({ created_at }) => created_at > T - 200
    const result = await check({ events: history, cap: 100, hints: false, hiddenAfterLimit, negentropy: 'answers' })
    expectComplete(result, history.slice(200))
  })

  it('takes a set cut at the cap as no evidence', async () => {
    const result = await check({ events: history, cap: 100, negentropy: 'capped' })
    expectComplete(result, history)
    expect(result.report.evidence).toBe('finish')
  })

  it.each([10, 100])('is not misled when the pages and the set stop at the same cap of %i', async (cap) => {
    expectHonest(await check({ events: history, cap, negentropy: 'capped', ...alwaysFinish }), history, 'protocol')
  })

  it('does not reconcile one crowded second whose page and set stop at the same cap', async () => {
    const result = await check({ events: crowd(150), cap: 100, negentropy: 'capped', ...alwaysFinish })
    expect(result.report.evidence).not.toBe('reconciled')
  })

  it('fetches an event that arrived meanwhile, without an alarm about a cut set', async () => {
    const [arrival] = unsignedEvents(1, { newest: NOW })
    const all = [arrival, ...history]
    const respond = listing((filter) => within(all, filter).slice(0, 100))
    const result = await withNegentropy({ events: history, cap: 100 }, (frame, relay) => {
      relay.publish(arrival)
      return respond(frame)
    })
    expectComplete(result, all)
    expect(result.report.evidence).not.toBe('reconciled')
  })

  it('leaves a gap for an id that is listed and not served', async () => {
    const all = history.slice(0, 50)
    const events = all.filter((_, index) => index !== 7)
    const result = await withNegentropy(
      { events },
      listing((filter) => within(all, filter)),
    )
    expectHonest(result, all, 'protocol')
    expect(result.status.gaps.map(({ filter }) => filter)).toEqual([{ kinds: [1], ids: [all[7].id] }])
  })

  it('does not let a forged copy stand for a listed event', async () => {
    const [first, ...rest] = await signedEvents(5)
    const result = await check({ events: [{ ...first, content: 'x' }, ...rest], negentropy: 'answers' }, NOTES, {
      verify: true,
    })
    expectHonest(result, [first, ...rest], 'protocol')
    expect(idsOf(result.events)).not.toContain(first.id)
  })

  it('delivers nothing outside the ids that were asked for, whatever is listed', async () => {
    const events = history.slice(0, 5)
    const filter = { ids: [events[0].id, 'a'.repeat(64)] }
    expectComplete(
      await withNegentropy(
        { events },
        listing(() => events),
        filter,
      ),
      [events[0]],
    )
  })

  it.each(['since', 'until', 'both'])('claims nothing when %s is exclusive', async (exclusiveBounds) => {
    const filter = { since: T - 50, until: T - 10 }
    const result = await check({ events: history, exclusiveBounds, negentropy: 'answers' }, filter)
    expectComplete(result, within(history, filter))
    expect(result.report.evidence).toBe('finish')
  })

  it('copes with events dated beyond 32 bits', async () => {
    const events = [...unsignedEvents(80, { newest: 2 ** 33, step: 2 ** 26 }), ...history]
    expectComplete(await check({ events, negentropy: 'answers' }), events)
  })
})

describe('a relay that does not take part', () => {
  it.each(['notice', 'silent', { error: 'blocked: too big' }])('keeps its evidence: %j', async (negentropy) => {
    const result = await check({ events: history, negentropy }, [NOTES, { kinds: [7] }])
    expectComplete(result, history)
    expect(result.report.evidence).toBe('finish')
    expect(sent(result.relay, 'NEG-CLOSE')).toEqual([])
  })

  it('is asked once on a connection', async () => {
    const { pool, relay, urls } = setUp({ events: history, negentropy: 'silent' })
    for (const _ of [1, 2]) await watch(pool.query(urls, NOTES, { reconcile: true })).until()
    expect(sent(relay, 'NEG-OPEN')).toHaveLength(1)
  })

  it('is not asked again after hanging up on the verb', async () => {
    const result = await withNegentropy({ events: history }, (_, relay) => relay.cut())
    expectComplete(result, history)
    expect(result.relay.connections).toBe(1)
  })

  const replies = [
    ['61'],
    ['62'],
    ['zz'],
    ['610'],
    ['6100000205ab'],
    ['61000009'],
    ['610000'],
    ['61000000'],
    ['6102000200'],
  ]
  it.each(replies.flatMap(([reply]) => [0, 5, 350].map((count) => [reply, count])))(
    'gains nothing by replying %s about %i events',
    async (reply, count) => {
      const events = history.slice(0, count)
      const result = await withNegentropy({ events }, () => reply)
      expectComplete(result, events)
      expect(result.report.evidence).toBe('finish')
    },
  )

  const long = unsignedEvents(1000)
  it.each([
    ['an empty payload', ([, id]) => ['NEG-MSG', id, '']],
    ['falling silent midway', (frame) => frame[0] === 'NEG-OPEN' && responder(long)(frame[3])],
    ['never agreeing', () => `61000001${'ab'.repeat(16)}`],
    ['ignoring until', listing(() => long)],
  ])('gains nothing by %s', async (name, answer) => {
    const events = name === 'never agreeing' ? long.slice(0, 3) : long
    expect((await withNegentropy({ events }, answer)).report).toMatchObject({ complete: true, evidence: 'finish' })
  })
})

describe('a long author list', () => {
  const events = unsignedEvents(60, { author: (index) => index % 2 })
  const strangers = Array.from({ length: 1100 }, (_, index) => index.toString(16).padStart(64, 'a'))
  const filter = { authors: [testAuthor(0).pubkey, ...strangers, testAuthor(1).pubkey] }

  it('is checked in pieces', async () => {
    const result = await check({ events, negentropy: 'answers' }, filter)
    expectComplete(result, events)
    expect(result.report.evidence).toBe('reconciled')
  })

  it('is checked in pieces that fit the relay', async () => {
    const limits = { maxMessageBytes: 20_000, info: { limitation: { max_message_length: 20_000 } } }
    const result = await check({ events, negentropy: 'answers', ...limits }, filter)
    expect(result.report.evidence).toBe('reconciled')
  })

  it('is not reconciled if the query stops when only some pieces have agreed', async () => {
    const answer = ([verb, , asked, message]) =>
      verb === 'NEG-OPEN' && asked.authors.length === 500 && responder([])(message)
    const result = await withNegentropy({}, answer, filter, { reconcile: true, maxDurationMs: 1000 })
    expect(result.report.evidence).toBe('finish')
  })
})

describe('a crowded second', () => {
  it.each([101, 200, 256, 1234])('of %i events is fetched by its ids', async (count) => {
    const events = [...newer, ...crowd(count), ...older]
    expectComplete(await query({ events, cap: 100, negentropy: 'answers' }), events)
  })

  it.each([10, 100, 137].flatMap((cap) => [true, false].map((hints) => [cap, hints])))(
    'stays a gap when the set is cut at the cap of %i (hints: %s)',
    async (cap, hints) => {
      for (const events of [
        [...newer, ...crowd(300), ...older],
        [...crowd(300), ...older],
      ]) {
        expectHonest(await query({ events, cap, hints, negentropy: 'capped' }), events, 'tie')
      }
    },
  )

  it('stays a gap when the set is cut at a cap of its own', async () => {
    for (const events of [
      [...newer, ...crowd(300)],
      [...crowd(300), ...older],
    ]) {
      const answer = listing((filter) => within(events, filter).slice(0, Math.min(233, filter.limit ?? Infinity)))
      expectHonest(await withNegentropy({ events, cap: 100 }, answer, NOTES, {}), events, 'tie')
    }
  })

  it('stays a gap when only a set without a limit is cut', async () => {
    const events = [...newer, ...crowd(300)]
    const answer = listing((filter) => within(events, filter).slice(0, filter.limit ?? 233))
    expectHonest(await withNegentropy({ events, cap: 100 }, answer, NOTES, {}), events, 'tie')
  })

  it('that is all the relay holds passes, unless its size looks like a cap', async () => {
    const relay = { cap: 100, negentropy: 'answers' }
    expectComplete(await query({ ...relay, events: crowd(237) }), crowd(237))
    const round = await query({ ...relay, events: crowd(300) })
    expect(round.events).toHaveLength(300)
    expect(round.status).toMatchObject({ state: 'incomplete', reason: 'tie' })
  })

  it.each([
    { negentropy: 'notice' },
    { negentropy: 'silent' },
    { negentropy: { error: 'blocked: no' } },
    { negentropy: 'answers', exclusiveBounds: 'both' },
  ])('stays a gap with %j', async (behaviour) => {
    const events = [...newer, ...crowd(150), ...older]
    expectHonest(await query({ events, cap: 100, ...behaviour }), events, 'tie')
  })
})

it('asks again for listed ids that a false finish left out', async () => {
  expectComplete(await check({ events: history, cap: 70, negentropy: 'answers', ...alwaysFinish }), history)
})
