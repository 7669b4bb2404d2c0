import { expect, test } from 'vitest'
import { parseRelayUrl } from '../../src/protocol/url'

test.each([
  ['relay.test', 'wss://relay.test/'],
  ['  WSS://Relay.TEST/ ', 'wss://relay.test/'],
  ['HTTPS://relay.test', 'wss://relay.test/'],
  ['wss://relay.test:443//#top', 'wss://relay.test/'],
  ['http://relay.test:80', 'ws://relay.test/'],
  ['relay.test:7777', 'wss://relay.test:7777/'],
  ['httprelay.test', 'wss://httprelay.test/'],
  ['relay.test/Inbox/', 'wss://relay.test/Inbox'],
  ['relay.test/?token=Ab', 'wss://relay.test/?token=Ab'],
  ['localhost:7777', 'ws://localhost:7777/'],
  ['127.0.0.1', 'ws://127.0.0.1/'],
  ['[::1]:7777', 'ws://[::1]:7777/'],
  ['localhost.relay.test', 'wss://localhost.relay.test/'],
])('%j is named %s', (input, key) => {
  expect(parseRelayUrl(input).key).toBe(key)
  expect(parseRelayUrl(key).key).toBe(key)
})

test('the address keeps the slash after a path', () => {
  expect(parseRelayUrl('relay.test/inbox/').address).toBe('wss://relay.test/inbox/')
})

test.each([
  '',
  'wss://',
  'not a url',
  'ftp://relay.test',
  'javascript:alert(1)',
  'wss://a.test:99999',
  'wss://a\n.test',
])('%j has no address', (input) => {
  expect(parseRelayUrl(input)).toEqual({ key: input, address: undefined })
})
