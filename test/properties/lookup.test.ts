import fc from 'fast-check'
import { lookup } from 'rx-eose/lookup'
import { memoryStore } from 'rx-eose/store'
import { NEVER, switchMap, takeUntil, timer } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { answers, until } from '../lookup/support'
import { hex, range } from '../support/fixtures'
import { idsOf, pass, setUp, T, useVirtualTime } from '../support/harness'
import { check, faults, honestRelays, idOf, inOrder, matches, PROPERTY_TIMEOUT_MS, passingFaults } from './model'

vi.setConfig({ testTimeout: PROPERTY_TIMEOUT_MS })
useVirtualTime()

const KEYS = 30
const KINDS = [0, 0, 3, 30_023, 7, 7, 7]
/** The first two are the lookup's own. */
const URLS = ['a', 'b', 'hinted'].map((name) => `wss://${name}.example.com/`)

const key = fc.nat(KEYS - 1)
const many = (item, maxLength) => fc.array(item, { maxLength, size: 'max' })
const drafts = fc.record({
  kind: fc.constantFrom(...KINDS),
  author: key,
  age: fc.nat(150),
  cards: fc.uniqueArray(key, { minLength: 1, maxLength: 2 }),
  names: fc.shuffledSubarray(['x', 'y', '']),
  holders: fc.subarray(range(URLS.length), { minLength: 1 }),
})

function eventOf({ kind, author, age, cards, names }, serial, step) {
  const tags = kind === 7 ? cards.map((card) => ['p', hex(card)]) : kind > 7 ? names.map((name) => ['d', name]) : []
  const created_at = T - Math.floor(age * step)
  return { id: idOf(serial), pubkey: hex(author), created_at, kind, tags, content: '', sig: hex(0).repeat(2) }
}

const questions = fc.record({
  sort: fc.constantFrom(
    'profile',
    'profile',
    'follows',
    'article',
    'id',
    'id',
    'mentions',
    'mentions',
    'newest',
    'own',
  ),
  key,
  name: fc.constantFrom('x', 'y', ''),
  serial: fc.integer({ min: 1, max: 200 }),
  isHinted: fc.constantFrom(false, false, false, true),
  afterMs: fc.constantFrom(0, 0, 0, 0, 5, 60, 3000),
  leavesAfterMs: fc.constantFrom(...Array(9).fill(undefined), 5, 50),
})

/** The call, and the model's own reading of it. */
function meaningOf({ sort, key, name, serial }) {
  const pubkey = hex(key)
  if (sort === 'id') return { method: 'event', input: idOf(serial), limit: 1, wants: ({ id }) => id === idOf(serial) }
  const kind = { profile: 0, follows: 3, article: 30_023 }[sort]
  if (kind !== undefined) {
    const identifier = sort === 'article' ? name : ''
    const wants = (event) => event.kind === kind && event.pubkey === pubkey && (event.tags[0]?.[1] ?? '') === identifier
    return { method: 'latest', input: { kind, pubkey, identifier }, limit: 1, wants }
  }
  const extra = { newest: { limit: 2 }, own: { authors: range(KEYS / 2).map(hex) } }[sort]
  const input = { kinds: [7], '#p': [pubkey], ...extra }
  return { method: 'all', input, limit: input.limit ?? Infinity, wants: (event) => matches(input, event) }
}

/** Any event that an asked relay holds, and that would belong in the answer, is on a relay that the answer names. */
function expectTrue(answer, question, relays) {
  const { wants, limit } = meaningOf(question)
  const { verdict, unread, event, events = event ? [event] : [] } = answer
  const asked = relays.slice(0, question.isHinted ? 3 : 2)
  const about = JSON.stringify({ question, verdict, unread })
  const real = new Set(idsOf(relays.flatMap((relay) => relay.events.filter(wants))))

  expect(idsOf(events), about).toEqual(idsOf(inOrder(events)).filter((id) => real.has(id)))
  expect(new Set(idsOf(events)).size, about).toBe(Math.min(events.length, limit))
  expect(verdict, about).toBe(unread.length > 0 ? 'unknown' : events.length > 0 ? 'found' : 'absent')
  for (const relay of asked.filter(({ url }) => !unread.some((each) => each.relay === url))) {
    const lacking = relay.events.filter((held) => wants(held) && !idsOf(events).includes(held.id))
    expect(idsOf(inOrder([...events, ...lacking]).slice(0, limit)), about).toEqual(idsOf(events))
  }
  for (const { relay } of unread) expect(asked.map(({ url }) => url)).toContain(relay)
}

const refusals = fc.oneof(
  { weight: 3, arbitrary: fc.constant({}) },
  fc.constant({ connect: 'down' }),
  // Only some callers of a merged filter are left in a gap.
  key.map((banned) => ({
    dislikes: (filter) => {
      const values = [filter.authors, filter['#p']].find((list) => list?.length > 4)
      if (values) return { do: 'closed', reason: 'invalid: too many values in the filter' }
      return JSON.stringify(filter).includes(hex(banned)) && { do: 'closed', reason: 'blocked: no' }
    },
  })),
)

// A lookup that always says `unknown` is never wrong. So it runs again where it has no reason to.
describe.each([
  { name: 'whatever the faults', faults, refusals, steps: [0.02, 1, 5000], mustSettle: false },
  {
    name: 'after faults that pass',
    faults: passingFaults,
    refusals: fc.constant({}),
    steps: [1, 60],
    mustSettle: true,
  },
])('$name', ({ faults, refusals, steps, mustSettle }) => {
  const perRelay = (arbitrary) => fc.tuple(...URLS.map(() => arbitrary))
  const rounds = fc.record({
    // What comes between one round and the next: nothing, or new events that only time or `fresh` can show.
    change: fc.constantFrom('none', 'time', 'fresh'),
    drafts: many(drafts, 200),
    questions: many(questions, 80),
    faults: perRelay(fc.oneof(fc.constant([]), faults)),
    refusals: perRelay(refusals),
  })

  test.each([false, true])('every verdict is true of what the relays hold (store: %s)', async (withStore) => {
    const seen = { found: 0, absent: 0, unknown: 0 }
    await check(
      { numRuns: 10, endOnFailure: true },
      perRelay(honestRelays),
      fc.constantFrom(...steps),
      fc.array(rounds, { minLength: 2, maxLength: 3 }),
      async (behaviours, step, rounds) => {
        const options = behaviours.map((behaviour, at) => ({ ...behaviour, url: URLS[at] }))
        const { pool, relays } = setUp(options, { verify: () => true })
        const find = lookup(pool, URLS.slice(0, 2), { store: withStore ? memoryStore() : undefined })
        let serial = 0
        let earlier = []

        for (const [number, round] of rounds.entries()) {
          for (const draft of number === 0 || round.change !== 'none' ? round.drafts : []) {
            const event = eventOf(draft, ++serial, step)
            for (const holder of draft.holders) relays[holder].publish(event)
          }
          for (const [at, relay] of relays.entries()) {
            const shift = (on) => (on.from ? { from: on.from + relay.requests.length } : on + relay.requests.length)
            const faults = round.faults[at].map((fault) => ({ ...fault, on: shift(fault.on) }))
            relay.configure({ connect: 'accept', dislikes: undefined, ...round.refusals[at], faults })
          }
          if (round.change === 'time') await pass(61_000)

          const asked = [...round.questions, ...earlier]
          const last = await answers(
            asked.map((question) => {
              const { method, input } = meaningOf(question)
              const { isHinted, afterMs, leavesAfterMs } = question
              const call = find[method](input, { fresh: round.change === 'fresh', relays: isHinted ? [URLS[2]] : [] })
              return timer(afterMs).pipe(
                switchMap(() => call.pipe(takeUntil(leavesAfterMs ? timer(leavesAfterMs) : NEVER))),
              )
            }),
          )
          for (const [at, question] of asked.entries()) {
            if (question.leavesAfterMs && (last[at]?.verdict ?? 'pending') === 'pending') continue
            expectTrue(last[at], question, relays)
            if (mustSettle) expect(last[at].unread).toEqual([])
            seen[last[at].verdict]++
          }
          await until(() => relays.every(({ sockets }) => sockets === 0), 10_000)
          earlier = round.questions
        }
        pool.close()
      },
    )
    expect(Math.min(seen.found, seen.absent, mustSettle ? Infinity : seen.unknown)).toBeGreaterThan(20)
  })
})
