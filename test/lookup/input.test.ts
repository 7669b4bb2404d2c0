import {
  decode,
  naddrEncode,
  neventEncode,
  noteEncode,
  nprofileEncode,
  npubEncode,
  nsecEncode,
} from 'nostr-tools/nip19'
import { lookup } from 'rx-eose/lookup'
import { expect, test } from 'vitest'
import { hex } from '../support/fixtures'
import { T, useVirtualTime } from '../support/harness'
import { answer, answers, finder, made, profileOf } from './support'

useVirtualTime()

const pubkey = hex(0xabc)
const address = `30023:${pubkey}:A: b`
const [profile, follows, note] = [0, 3, 1].map((kind) => made(kind, 0xabc))
const article = made(30_023, 0xabc, T, [['d', 'A: b']])
const comment = made(1111, 2, T, [
  ['e', note.id],
  ['a', address],
])
const events = [profile, follows, note, article, comment]
const npub = npubEncode(pubkey)
const naddr = naddrEncode({ kind: 30_023, pubkey, identifier: 'A: b' })
const nevent = neventEncode({ id: note.id, author: pubkey })
const nsec = nsecEncode(new Uint8Array(32).fill(7))

test.each([
  ['hex', 'latest', pubkey, profile],
  ['hex in capitals, with spaces', 'latest', { kind: 0, pubkey: ` ${pubkey.toUpperCase()}\n` }, profile],
  ['an npub', 'latest', npub, profile],
  ['a nostr: link', 'latest', `nostr:${nprofileEncode({ pubkey })}`, profile],
  ['a kind and an npub', 'latest', { kind: 3, pubkey: npub }, follows],
  ['an naddr', 'latest', naddr, article],
  ['an naddr of a list', 'latest', naddrEncode({ kind: 3, pubkey, identifier: '' }), follows],
  ['a decoded naddr', 'latest', decode(naddr).data, article],
  ['an a tag', 'latest', address, article],
  ['an a tag with no last colon', 'latest', `3:${pubkey}`, follows],
  ['an id', 'event', note.id, note],
  ['a note', 'event', noteEncode(note.id), note],
  ['an nevent from a QR code', 'event', `nostr:${nevent}`.toUpperCase(), note],
  ['a decoded nevent', 'event', decode(nevent).data, note],
  ['a tag with no hint', 'event', { id: note.id, relays: [undefined, ''], author: '' }, note],
  ['an naddr', 'event', naddr, article],
  ['an npub', 'all', { kinds: [1], authors: [npub] }, note],
  ['an nevent', 'all', { '#e': [nevent] }, comment],
  ['an naddr', 'all', { '#a': [naddr] }, comment],
])('%s is taken by %s', async (_, method, input, expected) => {
  const { verdict, event, events: [first] = [event], skipped } = await answer(finder({ events }).find[method](input))
  expect([verdict, first, skipped]).toEqual(['found', expected, undefined])
})

test.each([
  ['latest', undefined, 'the address is missing'],
  ['latest', { kind: 0 }, 'pubkey is missing'],
  ['latest', { kind: 0, pubkey: 'abc' }, 'pubkey has 3 hex digits, and needs 64'],
  ['latest', { kind: 0, pubkey: 'bob@example.com' }, 'pubkey is no key, id or NIP-19 code'],
  ['latest', { kind: 0, pubkey: nsec }, 'pubkey is a secret key, which was not used'],
  ['latest', { kind: 0, pubkey: nsec.slice(0, -1) }, 'is a secret key'],
  ['latest', npub.slice(0, -1), 'is mistyped or cut short'],
  ['latest', npubEncode('abcd'), 'is mistyped or cut short'],
  ['latest', nevent, 'the address is an nevent: give one of hex, npub, nprofile, naddr'],
  ['latest', { pubkey }, 'kind must be a whole number'],
  ['latest', { kind: 1, pubkey }, 'kind 1 has no versions'],
  ['latest', { kind: 30_023, pubkey }, 'identifier must be a string for kind 30023'],
  ['latest', { kind: 30_023, pubkey, d: 'x' }, 'use kind, pubkey and identifier'],
  ['latest', { kind: 0, pubkey, identifier: 'x' }, 'identifier has no meaning for kind 0'],
  ['event', npub, 'id is an npub'],
  ['event', 7, 'id must be a string'],
  ['event', { id: note.id, relays: 'wss://a.test' }, 'relays must be an array'],
  ['all', { authors: [pubkey, nsec] }, 'filter.authors[1] is a secret key'],
  ['all', { kind: [1] }, "filter.kind is no filter field: use 'kinds'"],
  ['all', [{ kinds: [1] }], 'filter must be one filter'],
  ['all', Promise.resolve({}), 'filter must be an object'],
  ['all', { search: 'x' }, 'filter.search has no answer that is whole'],
  ['all', { kinds: [1], limit: 0 }, 'filter.limit must be from 1 to 10000'],
])('%s(%j) fails alone: %s', async (method, input, message) => {
  const { find } = finder({ events })
  const [before, error, after] = await answers([find.latest(pubkey), find[method](input), find.event(note.id)])

  expect(error).toBeInstanceOf(TypeError)
  expect(error.message).toContain(message)
  expect(error.message).not.toContain(nsec.slice(5, 20))
  expect([before.event, after.event]).toEqual([profile, note])
})

test('a filter is read when it is subscribed to, and is not changed', async () => {
  const filter = Object.freeze({ kinds: Object.freeze([3, 1]), authors: Object.freeze([npub]) })
  expect((await answer(finder({ events }).find.all(filter))).events).toEqual([follows, note])
})

test('a mistake in the options is named', async () => {
  const { pool, urls, find } = finder({})

  expect(() => lookup(undefined, urls)).toThrow('pool must be a RelayPool')
  expect(() => lookup(pool, urls[0])).toThrow('urls must be an array')
  expect(() => lookup(pool, [undefined])).toThrow('a relay URL must be a string')
  expect(() => lookup(pool, urls, { cache: {} })).toThrow('cache is no option')
  expect(() => lookup(pool, urls, { store: new Map() })).toThrow('store must be a store')
  expect(() => lookup(pool, urls, { maxAgeSeconds: -1 })).toThrow('maxAgeSeconds must be')
  expect(() => lookup(pool, urls, { batchMs: '5' })).toThrow('batchMs must be')
  expect(String(await answer(find.latest(profileOf(1), { refresh: true })))).toContain('refresh is no option')
})

test('a bad URL among the relays leaves a lookup unknown', async () => {
  const { pool, urls } = finder({})
  const { unread } = await answer(lookup(pool, [...urls, 'not a url']).latest(pubkey))
  expect(unread).toMatchObject([{ relay: 'not a url', reason: 'unreachable' }])
})
