import assert from 'node:assert/strict'
import { test } from 'node:test'
import { signedEvents, testAuthor } from '../../dist/testing.js'
import { assertComplete, idsOf, read } from './client.mjs'
import { negentropyPeer } from './peer.mjs'
import { CAP, serve } from './server.mjs'

const T = 1_700_000_000
const notes = await signedEvents(900, { newest: T, perSecond: 7 })
const crowd = await signedEvents(3 * CAP + 37, { newest: T + 1, step: 0 })
const letters = await signedEvents(2 * CAP, { newest: T + 1000, kind: 4, tags: [['p', testAuthor(1).pubkey]] })
const reconcile = true

test('equal sets have equal fingerprints', async (context) => {
  const peer = negentropyPeer(notes)
  assertComplete(await read(await serve(context, notes, { peer }), { kinds: [1] }, { reconcile }), notes, 'reconciled')
  // If the two sides computed them differently, the result would be the same, but only after every id was listed.
  const replies = peer.exchanges[0].join('')
  assert.ok(notes.filter(({ id }) => replies.includes(id)).length < notes.length / 10)
})

test('a range of time and an empty set are reconciled', async (context) => {
  const url = await serve(context, notes, { peer: negentropyPeer(notes) })
  const range = { kinds: [1], since: T - 39, until: T - 10 }
  assertComplete(await read(url, range, { reconcile }), notes.slice(70, 280), 'reconciled')
  assertComplete(await read(url, { kinds: [7] }, { reconcile }), [], 'reconciled')
})

test('notes behind whole pages of hidden events are found', async (context) => {
  const url = await serve(context, [...letters, ...notes], { nip42: true, peer: negentropyPeer(notes) })
  assertComplete(await read(url, { authors: [notes[0].pubkey] }, { reconcile }), notes, 'reconciled')
})

test('ids that are listed and not served are the gap', async (context) => {
  const withheld = notes.filter((_, index) => index % 97 === 50)
  const served = notes.filter((note) => !withheld.includes(note))
  const url = await serve(context, served, { peer: negentropyPeer(notes) })
  const { status, events } = await read(url, { kinds: [1] }, { reconcile })
  assert.deepEqual([status.state, status.reason, idsOf(events)], ['incomplete', 'protocol', idsOf(served)])
  assert.deepEqual(status.gaps.flatMap(({ filter }) => filter.ids).sort(), idsOf(withheld))
})

test('a crowded second that cannot be split is fetched by id', async (context) => {
  const all = [...crowd, ...notes]
  const { status, events } = await read(await serve(context, all, { peer: negentropyPeer(all) }), { kinds: [1] })
  assert.deepEqual([status.state, idsOf(events)], ['complete', idsOf(all)])
})

test('a crowded second is fetched through the smallest frames', async (context) => {
  const all = [...crowd, ...notes]
  const peer = negentropyPeer(all, { frameBytes: 4096 })
  assertComplete(await read(await serve(context, all, { peer }), { kinds: [1] }, { reconcile }), all, 'reconciled')
  assert.ok(peer.exchanges.some((replies) => replies.length > 2))
})

test('a crowded second stays a gap if its set is cut', async (context) => {
  const all = [...crowd, ...notes]
  const url = await serve(context, all, { peer: negentropyPeer(all, { cap: 2 * CAP }) })
  const { status, events } = await read(url, { kinds: [1] })
  assert.deepEqual(idsOf(events.filter(({ created_at }) => created_at <= T)), idsOf(notes))
  assert.deepEqual(status.gaps, [
    { relay: `${url}/`, reason: 'tie', filter: { kinds: [1], since: T + 1, until: T + 1 } },
  ])
})
