/** A relay lists its NIP-77 sets from the index that fills its pages, so they share its faults. */
import { memoryStore } from 'rx-eose/store'
import { testAuthor } from 'rx-eose/testing'
import { describe, expect, test } from 'vitest'
import { tagsOf } from '../../src/protocol/filter'
import { khatru, khatruOnSqlite, nostream, strfry } from '../support/deployed'
import { hex, notes } from '../support/fixtures'
import { expectComplete, pass, query, setUp, T, useVirtualTime, watch } from '../support/harness'
import { run, sorted } from '../sync/support'

useVirtualTime()

const chorus = { hints: false, tagLookup: 'first-value', info: { software: 'chorus' } }
/** What has not been verified is not claimed. */
const verifying = { verify: () => true }
const found = notes(60, { tags: [['t', 'cats']] })
const authors = [found[0].pubkey]

describe.each([
  ['chorus, a second value', chorus, 'dogs'],
  ['nostream, a value with a quote', nostream, 'say "cheese"'],
  ['khatru on SQLite, a value with an ampersand', khatruOnSqlite, 'r&b'],
  ['khatru on LMDB, a long value', khatru, 'long'.repeat(30)],
])('an old event that a set would lack (%s)', (_, software, value) => {
  // With `until`, the claim covers all of it, so no page is sent that would wait for NIP-11.
  const filter = { authors, '#t': ['cats', value], until: T }
  const late = notes(1, { newest: T - 30, tags: [['t', value]] })
  const info = { ...software.info, supported_nips: [1, 11, 77] }
  const relay = { ...software, info, negentropy: 'answers', latencyMs: 10, url: 'wss://relay.test/' }

  /** Reads into a store, and then again on a new pool, after the relay has taken the old event. */
  async function readTwice(options, delayMs) {
    const store = memoryStore()
    const first = setUp({ ...relay, events: found }, verifying)
    expectComplete(await watch(first.pool.query(first.urls, filter, { store })).until(), found)
    await pass(100_000)
    const second = setUp({ ...relay, events: [...found, ...late], infoFault: { delayMs } }, verifying)
    return watch(second.pool.query(second.urls, filter, { store, ...options })).until()
  }

  test.each([0, 8000])('is found when a claim is renewed, and NIP-11 takes %i ms', async (delayMs) => {
    expectComplete(await readTwice({ maxAgeSeconds: 50 }, delayMs), [...found, ...late])
  })

  test.each([0, 8000])('is not ruled out by reconcile, when NIP-11 takes %i ms', async (delayMs) => {
    expect((await readTwice({ reconcile: true }, delayMs)).status).toMatchObject({ evidence: 'exhausted' })
  })

  test.each([0, 8000])('is downloaded by sync, when NIP-11 takes %i ms', async (delayMs) => {
    const events = [...found, ...late]
    const { status, store } = await run({ ...relay, events, infoFault: { delayMs } }, found, {}, filter)
    expect(status).toMatchObject({ state: 'complete', method: 'paging' })
    expect(sorted(await store.query({}))).toEqual(sorted(events))
  })
})

describe('strfry, which refuses a set for four tag names', () => {
  const tags = [...'abcd'].map((name) => [name, 'x'])
  const filter = Object.fromEntries(tags.map(([name, value]) => [`#${name}`, [value]]))
  const wanted = notes(3, { tags, newest: T - 90_000 })
  const letters = notes(520, { kind: 4, tags })

  test.each([false, true])('is asked for three, to look behind hidden events (reconcile: %s)', async (reconcile) => {
    const result = await query({ ...strfry, events: [...letters, ...wanted] }, filter, { reconcile })
    const sets = result.relay.received.filter(([verb]) => verb === 'NEG-OPEN')

    expectComplete(result, wanted)
    expect(new Set(sets.map(([, , each]) => tagsOf(each).length))).toEqual(new Set([3]))
  })

  test('delivers nothing from there that lacks the fourth', async () => {
    const others = notes(2, { tags: tags.slice(0, 3), newest: T - 80_000 })
    const result = await query({ ...strfry, events: [...letters, ...others, ...wanted] }, filter)
    expectComplete(result, wanted)
  })
})

test('a quote that khatru on SQLite lists among the replies is no gap', async () => {
  const [replies, quotes] = ['e', 'q'].map((name) => notes(3, { tags: [[name, hex(1)]] }))
  const relay = { ...khatruOnSqlite, events: [...replies, ...quotes] }
  expectComplete(await query(relay, { '#e': [hex(1)] }, { reconcile: true }), replies)
})

test("sync waits for strfry's name, to ask for the reader's own messages", async () => {
  const me = testAuthor()
  const events = [...notes(5), ...notes(5, { kind: 4, tags: [['p', hex(1)]] })]
  const relay = { ...strfry, events, infoFault: { delayMs: 8000 } }
  const { status, store } = await run(relay, [], {}, { authors: [me.pubkey] }, { signer: me })

  expect(status.state).toBe('complete')
  expect(sorted(await store.query({}, { identity: me.pubkey }))).toEqual(sorted(events))
})
