import fc from 'fast-check'
import { unsignedEvents } from 'rx-eose/testing'
import { expect, test, vi } from 'vitest'
import { parseMessage } from '../../src/protocol/messages'
import { expectComplete, query, useVirtualTime } from '../support/harness'
import { check, PROPERTY_TIMEOUT_MS } from './model'

vi.setConfig({ testTimeout: PROPERTY_TIMEOUT_MS })
useVirtualTime()

const events = unsignedEvents(70)
const verbs = fc.constantFrom('EVENT', 'EOSE', 'CLOSED', 'OK', 'NOTICE', 'AUTH', 'COUNT', 'NEG-MSG', 'NEG-ERR')
const nearEvents = fc
  .tuple(fc.constantFrom(...Object.keys(events[0])), fc.jsonValue())
  .map(([field, value]) => ({ ...events[0], [field]: value }))
const frames = (verb, id) =>
  fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.json(),
    fc.tuple(verb, id, fc.oneof(fc.jsonValue(), nearEvents), fc.jsonValue()).map((message) => JSON.stringify(message)),
  )

const text = fc.stringMatching(/^[ -~]{0,40}$/)
const hints = fc.subarray(['auth', 'finish', 'more'], { maxLength: 1 })
/** A frame as the NIPs have it, and the message that it stands for. */
const wellFormed = fc
  .record({ id: text, words: text, event: fc.constantFrom(...events), hints, flag: fc.boolean(), count: fc.nat() })
  .chain(({ id, words, event, hints, flag, count }) =>
    fc.constantFrom(
      [['EVENT', id, event], { id, event }],
      [['EOSE', id, hints], { id, hints }],
      [['EOSE', id], { id, hints: [] }],
      [['CLOSED', id, words], { id, reason: words }],
      [['OK', id, flag, words], { id, accepted: flag, reason: words }],
      [['COUNT', id, { count, approximate: flag }], { id, count, approximate: flag }],
      [['NEG-MSG', id, words], { id, payload: words }],
      [['NEG-ERR', id, words], { id, reason: words }],
      [['NOTICE', words], { text: words }],
      [['AUTH', words], { challenge: words }],
    ),
  )
  .map(([frame, fields]) => ({ frame: JSON.stringify(frame), meaning: { type: frame[0], ...fields } }))
const anyFrame = frames(verbs, fc.oneof(fc.string(), fc.jsonValue())).map((frame) => ({ frame }))

test('any frame parses to a message of the declared shape, and a well-formed one to what it says', () =>
  check(3500, fc.oneof({ weight: 6, arbitrary: anyFrame }, wellFormed), ({ frame, meaning }) => {
    const message = parseMessage(frame)
    if (meaning) expect(message).toEqual(meaning)
    for (const text of [message.reason, message.text]) expect(text ?? '').not.toMatch(/\p{Cc}/u)
    if (message.type === 'EOSE') expect(['finish', 'more', 'auth']).toEqual(expect.arrayContaining([...message.hints]))
    if (message.type !== 'EVENT') return
    const { id, pubkey, sig, content, kind, created_at, tags } = message.event
    expect(new Set([id, pubkey, sig, content, ...tags.flat()].map((value) => typeof value))).toEqual(
      new Set(['string']),
    )
    expect([kind, created_at].every(Number.isInteger)).toBe(true)
  }))

test('frames for other subscriptions, or for none, change nothing', () =>
  check(
    40,
    fc.array(
      frames(
        verbs.filter((verb) => verb !== 'NOTICE'),
        fc.constant('other'),
      ),
    ),
    async (junk) => {
      const faults = [{ on: 'every', do: 'raw', frames: junk, afterEvents: 1 }]
      expectComplete(await query({ events, cap: 30, hints: false, faults }), events)
    },
  ))
