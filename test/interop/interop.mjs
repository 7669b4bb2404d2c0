import assert from 'node:assert/strict'
import { test } from 'node:test'
import { signedEvents, testAuthor } from '../../dist/testing.js'
import { assertComplete, idsOf, read } from './client.mjs'
import { CAP, serve } from './server.mjs'

const T = 1_700_000_000
const me = testAuthor(1)
const notes = await signedEvents(450, { perSecond: 7, author: (index) => index % 3 })
const letters = await signedEvents(250, { kind: 4, tags: [['p', me.pubkey]] })
const crowd = await signedEvents(CAP + 20, { newest: T + 1, step: 0, author: (index) => index % 3 })
const authors = [0, 1, 2].map((number) => testAuthor(number).pubkey)

test('pages past a hidden cap, with ties at the edges', async (context) => {
  const url = await serve(context, notes)
  assertComplete(await read(url, { kinds: [1] }), notes)
  assertComplete(await read(url, { since: T - 39, until: T - 10 }), notes.slice(70, 280))
  assertComplete(await read(url, { kinds: [7] }), [])
})

test('a limit gives the newest across pages', async (context) => {
  const { status, events } = await read(await serve(context, notes), { limit: 210 })
  assert.deepEqual([status.state, idsOf(events)], ['limited', idsOf(notes.slice(0, 210))])
})

test('a follow list longer than the relay accepts is split', async (context) => {
  const strangers = Array.from({ length: 3000 }, (_, index) => index.toString(16).padStart(64, '0'))
  assertComplete(await read(await serve(context, notes), { authors: [...strangers, ...authors] }), notes)
})

test('a crowded second is split by author, or else is the only gap', async (context) => {
  const url = await serve(context, [...crowd, ...notes])
  assertComplete(await read(url, { authors }), [...crowd, ...notes])
  const { status, events } = await read(url, { kinds: [1] })
  assert.equal(events.length, CAP + notes.length)
  assert.deepEqual(status.gaps, [
    { relay: `${url}/`, reason: 'tie', filter: { kinds: [1], since: T + 1, until: T + 1 } },
  ])
})

test('with NIP-42, signs once, and only for what needs it', async (context) => {
  const url = await serve(context, [...notes, ...letters], { nip42: true })
  const signer = { signEvent: context.mock.fn(me.signEvent) }
  assertComplete(await read(url, { kinds: [1] }, { signer }), notes)
  assert.equal(signer.signEvent.mock.callCount(), 0)
  const result = await read(url, { kinds: [4], '#p': [me.pubkey] }, { signer })
  assertComplete(result, letters)
  assert.deepEqual([result.status.authenticatedAs, signer.signEvent.mock.callCount()], [me.pubkey, 1])
})

test('with NIP-42 and no signer, private events are a gap', async (context) => {
  const { status } = await read(await serve(context, letters, { nip42: true }), { kinds: [4] })
  assert.deepEqual([status.state, status.reason, status.gaps[0].filter], ['incomplete', 'auth', { kinds: [4] }])
})

test('with NIP-42, pages thinned by private events lose nothing', async (context) => {
  const url = await serve(context, [...notes, ...letters], { nip42: true })
  assertComplete(await read(url, { authors }), notes)
  assertComplete(await read(url, { authors }, { signer: me, auth: 'eager' }), [...notes, ...letters])
})
