import { expect, test } from 'vitest'
import { LIVE_MEMORY, SeenIds } from '../../src/query/delivery/seen'
import { hex, notes, range } from '../support/fixtures'

const [event] = notes(1)

test('tells new events, copies and repeats apart as its tables grow', () => {
  // Ids that differ in a single digit, at every place, and ids that share a long prefix as mined ones do.
  const ids = [...range(63).map((place) => 'f'.padEnd(place + 1, '0').padStart(64, 'a')), ...range(5000).map(hex)]
  const seen = new SeenIds()
  const sightings = (relay: string) => [...new Set(ids.map((id) => seen.note({ id }, relay, false, false)))]
  expect(['a', 'b', 'a', 'b'].map(sightings)).toEqual([['new'], ['copy'], ['repeat'], ['repeat']])
})

test.each([
  { content: 'x' },
  { kind: 2 },
  { created_at: 1 },
  { tags: [[]] },
  { tags: [['']] },
  { pubkey: hex(1) },
  { sig: hex(1) },
])('an event changed by %j is no copy', (change) => {
  const seen = new SeenIds()
  seen.note(event, 'a', true, false)
  expect([seen.hasCopy({ ...event }), seen.hasCopy({ ...event, ...change })]).toEqual([true, false])
})

test('looking for a copy notes nothing', () => {
  const seen = new SeenIds()
  expect(seen.hasCopy(event)).toBe(false)
  expect(seen.note(event, 'a', true, false)).toBe('new')
})

test('forgets only the oldest live events', () => {
  const seen = new SeenIds()
  const note = (number: number) => seen.note({ id: hex(number) }, 'a', false, true)
  for (let number = 0; number < LIVE_MEMORY * 2; number++) note(number)
  expect([note(LIVE_MEMORY), note(0)]).toEqual(['repeat', 'new'])
})
