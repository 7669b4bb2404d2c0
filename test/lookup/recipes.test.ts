import { readFileSync } from 'node:fs'
import { transformSync } from 'esbuild'
import * as core from 'rx-eose'
import * as lookups from 'rx-eose/lookup'
import { testAuthor } from 'rx-eose/testing'
import * as rxjs from 'rxjs'
import { describe, expect, test } from 'vitest'
import { hex, range } from '../support/fixtures'
import { NOW, T, useVirtualTime } from '../support/harness'
import { answer, answers, finder, made } from './support'

useVirtualTime()

/** The exports of the sample under a heading of the manual. */
function recipe(heading: string) {
  const page = readFileSync(new URL('../../docs/lookup.md', import.meta.url), 'utf8')
  const [, source] = /```ts\n(.*?)```/s.exec(page.split(`## ${heading}\n`)[1])
  const modules = { 'rx-eose': core, 'rx-eose/lookup': lookups, rxjs }
  const module = { exports: {} }
  new Function('module', 'require', transformSync(source, { loader: 'ts', format: 'cjs' }).code)(
    module,
    (name) => modules[name],
  )
  return module.exports
}

describe('editing a follow list', () => {
  const { follow } = recipe('Edit a follow list safely')
  const me = testAuthor(1)
  const listOf = (count, at) => {
    const tags = range(count).map((friend) => ['p', hex(friend)])
    return { ...made(3, 0, at, tags), pubkey: me.pubkey, content: 'kept' }
  }
  const written = (relay) => relay.received.flatMap(([verb, event]) => (verb === 'EVENT' ? event : []))

  test.each([
    ['is down', { connect: 'down' }],
    ['is silent', { faults: [{ on: 'every', do: 'silence' }] }],
    [
      'reports an error and then nothing',
      { faults: [{ on: 'every', do: 'notice-then-empty-eose', text: 'error: db' }] },
    ],
    ['takes its EOSE back', { faults: [{ on: 'every', do: 'eose-then-closed', reason: 'blocked: no' }] }],
  ])('nothing is written while the relay with the list %s', async (_, fault) => {
    const { pool, urls, relays } = finder([{}, { events: [listOf(500, T)], ...fault }])
    const error = await answer(rxjs.from(follow(pool, urls, me, hex(999))))

    expect(error.message).toBe(`Not saved: could not read ${urls[1]}`)
    expect(relays.flatMap(written)).toEqual([])
  })

  test('the newest list is the one that grows, and is dated after it', async () => {
    const newest = listOf(500, NOW + 300)
    const { pool, urls, relays } = finder([{ events: [listOf(3, T)] }, { events: [newest], latencyMs: 900 }])
    await answer(rxjs.from(follow(pool, urls, me, hex(999))))

    const expected = { tags: [...newest.tags, ['p', hex(999)]], content: 'kept', created_at: NOW + 301 }
    expect(relays.map(written)).toMatchObject([[expected], [expected]])
  })

  test('a first list is written where there is none', async () => {
    const { pool, urls, relay } = finder({})
    expect(await answer(rxjs.from(follow(pool, urls, me, hex(999))))).toMatchObject([{ state: 'accepted' }])
    expect(written(relay)).toMatchObject([{ kind: 3, tags: [['p', hex(999)]] }])
  })
})

test('threads are loaded a level at a time, and tell a parent that is gone from one that is out of reach', async () => {
  const { ancestors } = recipe('Load a thread with missing parents')
  const [far, dead] = ['far', 'dead'].map((name) => `wss://${name}.example.com/`)
  const reply = (id, hint = '', marker = 'reply') => made(1, 1, T, [['e', id, hint, marker]])
  const root = made(1, 1)
  const middle = reply(root.id, far, 'root')
  const leaves = [reply(middle.id), reply(middle.id, '', ''), reply(hex(1)), reply(hex(2), dead), reply('nonsense')]
  const { pool, urls, relay } = finder([
    { events: [middle], hints: true },
    { url: far, events: [root] },
    { url: dead, connect: 'down' },
  ])
  const find = lookups.lookup(pool, [urls[0]])

  expect(await answers(leaves.map((leaf) => rxjs.from(ancestors(find, leaf))))).toEqual([
    { notes: [root, middle, leaves[0]], above: 'root' },
    { notes: [root, middle, leaves[1]], above: 'root' },
    { notes: [leaves[2]], above: 'absent' },
    { notes: [leaves[3]], above: 'unknown' },
    { notes: [leaves[4]], above: 'root' },
  ])
  expect(relay.requests).toHaveLength(2)
})
