import { expect, test } from 'vitest'
import { listsOf, matcher } from '../../src/protocol/filter'
import { byteLength, chunk, countChunks, halve } from '../../src/protocol/filter-size'
import { hex, hexes, notes, range } from '../support/fixtures'

const words = (length: number) => range(length).map(String)

test.each([
  ['no lists', { since: 1 }, 1],
  ['500 authors', { authors: hexes(500) }, 1],
  ['501 authors', { authors: hexes(501) }, 2],
  ['1,001 ids', { ids: hexes(1001) }, 3],
  ['11 kinds', { kinds: range(11) }, 2],
  ['101 tag values', { '#t': words(101) }, 2],
  ['two long lists', { authors: hexes(1000), kinds: range(25) }, 6],
  ['an empty list beside a long one', { authors: hexes(1000), kinds: [] }, 0],
])('chunks of %s', (_, filter, count) => {
  expect(chunk(filter, Infinity)).toHaveLength(count)
  expect(countChunks(filter)).toBe(count)
})

test.each([2, 3, 6])('%i tag lists share the room for 100 values', (lists) => {
  const filter = Object.fromEntries(range(lists).map((index) => [`#${'abcdfg'[index]}`, words(51)]))
  const sizes = chunk(filter, Infinity).map((part) => listsOf(part).flatMap(([, values]) => values).length)
  expect(Math.max(...sizes)).toBeLessThanOrEqual(100)
})

test('each match of a filter matches exactly one of its chunks, which fit and keep the other fields', () => {
  const parts = chunk({ authors: hexes(700), kinds: range(15), since: 7 }, 8000)
  const tests = parts.map(matcher)
  const events = range(700).map((index) => ({ ...notes(1)[0], pubkey: hex(index), kind: index % 15 }))
  expect(events.filter((event) => tests.filter((matches) => matches(event)).length !== 1)).toEqual([])
  expect(parts.filter((part) => byteLength(part) > 8000 || part.since !== 7)).toEqual([])
})

test('size is counted in bytes', () => {
  expect(byteLength({ search: '語' }) - byteLength({ search: 'a' })).toBe(2)
})

test('halving takes the longest list, and stops at single values', () => {
  expect(halve({ kinds: [1, 2], '#t': ['a', 'b', 'c'] })).toEqual([
    { kinds: [1, 2], '#t': ['a', 'b'] },
    { kinds: [1, 2], '#t': ['c'] },
  ])
  expect(halve({ kinds: [1] })).toBeUndefined()
  expect(chunk({ kinds: [1] }, 1)).toEqual([{ kinds: [1] }])
})
