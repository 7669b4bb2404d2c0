import fc from 'fast-check'
import { unsignedEvents } from 'rx-eose/testing'
import { expect, test, vi } from 'vitest'
import { parseMessage } from '../../src/protocol/messages'
import { expectComplete, query, useVirtualTime } from '../support/harness'
import { PROPERTY_TIMEOUT_MS, runs } from './model'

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

test('any frame parses to a message of the declared shape', () =>
  fc.assert(
    fc.property(frames(verbs, fc.oneof(fc.string(), fc.jsonValue())), (frame) => {
      const message = parseMessage(frame)
      for (const text of [message.reason, message.text]) expect(text ?? '').not.toMatch(/\p{Cc}/u)
      if (message.type === 'EOSE')
        expect(['finish', 'more', 'auth']).toEqual(expect.arrayContaining([...message.hints]))
      if (message.type !== 'EVENT') return
      const { id, pubkey, sig, content, kind, created_at, tags } = message.event
      expect(new Set([id, pubkey, sig, content, ...tags.flat()].map((value) => typeof value))).toEqual(
        new Set(['string']),
      )
      expect([kind, created_at].every(Number.isInteger)).toBe(true)
    }),
    runs(3000),
  ))

test('frames for other subscriptions, or for none, change nothing', () =>
  fc.assert(
    fc.asyncProperty(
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
    ),
    runs(40),
  ))
