import { expect, test } from 'vitest'
import { readHints } from '../../src/protocol/hints'
import { readInfo } from '../../src/protocol/info'
import { parseMessage } from '../../src/protocol/messages'
import { notes } from '../support/fixtures'

const [event] = notes(1)
const parse = (message: unknown) => parseMessage(JSON.stringify(message))

test.each([
  [['finish'], ['finish']],
  [
    ['auth', 'soon', 'finish', 'finish'],
    ['finish', 'auth'],
  ],
  [['FINISH', ['finish'], null], []],
  ['finish', []],
  [{ finish: true }, []],
  [undefined, []],
])('hints in %j', (third, hints) => {
  expect(readHints(third)).toEqual(hints)
})

test.each([
  [['EVENT', 's', { ...event, extra: 1 }], { type: 'EVENT', id: 's', event }],
  [['EOSE', 's'], { type: 'EOSE', id: 's', hints: [] }],
  [['EOSE', 's', ['more'], 'later'], { type: 'EOSE', id: 's', hints: ['more'] }],
  [['CLOSED', 's'], { type: 'CLOSED', id: 's', reason: '' }],
  [['CLOSED', 's', { code: 1 }], { type: 'CLOSED', id: 's', reason: 'error' }],
  [['OK', 'e', true], { type: 'OK', id: 'e', accepted: true, reason: '' }],
  [['OK', 'e', 'false', 'no'], { type: 'OK', id: 'e', accepted: false, reason: 'no' }],
  [['COUNT', 's', { count: 3 }], { type: 'COUNT', id: 's', count: 3, approximate: false }],
  [['AUTH', 'c'], { type: 'AUTH', challenge: 'c' }],
  [['NOTICE', 'a\u001b[2J\nb'], { type: 'NOTICE', text: 'a [2J b' }],
])('message %#', (message, parsed) => {
  expect(parse(message)).toStrictEqual(parsed)
})

test.each(['', '{', 'null', '"EOSE"', '{"0":"EOSE","1":"s"}', '["EOSE",1]', '["eose","s"]', '["COUNT","s",3]'])(
  '%j is invalid',
  (frame) => {
    expect(parseMessage(frame)).toEqual({ type: 'invalid' })
  },
)

test.each([
  { id: 'A'.repeat(64) },
  { id: 7 },
  { pubkey: null },
  { sig: '' },
  { created_at: '1' },
  { created_at: 1.5 },
  { created_at: -1 },
  { created_at: 1e300 },
  { kind: '1' },
  { content: {} },
  { tags: {} },
  { tags: ['t'] },
  { tags: [['t', 1]] },
])('an event with %j is invalid, and still names its page', (change) => {
  expect(parse(['EVENT', 's', { ...event, ...change }])).toEqual({ type: 'invalid', id: 's' })
})

test('long text is cut short', () => {
  expect(parse(['NOTICE', 'x'.repeat(100_000)]).text).toHaveLength(500)
})

test.each([
  [[], undefined],
  [null, undefined],
  [{ name: 1, software: {}, supported_nips: '1', limitation: 5, icon: 'i' }, { icon: 'i' }],
  [{ supported_nips: [1, '11', null, 67] }, { supported_nips: [1, 67] }],
  [
    { limitation: { max_limit: 0, max_subscriptions: '9', max_filters: 3, auth_required: true } },
    { limitation: { max_filters: 3, auth_required: true } },
  ],
])('NIP-11 document %j', (document, info) => {
  expect(readInfo(document)).toStrictEqual(info)
})

test("strfry's `limited` marks a count as approximate", () => {
  expect(parseMessage('["COUNT","a",{"count":9,"limited":true}]')).toMatchObject({ count: 9, approximate: true })
})
