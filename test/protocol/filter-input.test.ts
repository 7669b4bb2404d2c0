import { describe, expect, test } from 'vitest'
import { readFilters } from '../../src/protocol/filter-input'
import { hexes, range } from '../support/fixtures'

const KEY = 'ab'.repeat(32)

describe('filters as people write them', () => {
  test.each([
    ['upper-case hex', { authors: [KEY.toUpperCase()] }, { authors: [KEY] }],
    ['upper-case hex in an id tag', { '#e': [KEY.toUpperCase()] }, { '#e': [KEY] }],
    ['case in other tags', { '#t': ['Nostr'], '#d': [KEY.toUpperCase()] }, undefined],
    ['repeats', { kinds: [1, 1, 7], ids: [KEY, KEY.toUpperCase()] }, { kinds: [1, 7], ids: [KEY] }],
    ['undefined fields', { kinds: [1], since: undefined, '#t': undefined }, { kinds: [1] }],
    ['zeros', { kinds: [0], since: 0, until: 0, limit: 0 }, undefined],
    ['one second', { since: 5, until: 5 }, undefined],
    ['an empty list', { authors: [] }, undefined],
    ['no conditions', {}, undefined],
  ])('%s', (_, input, expected) => {
    expect(readFilters(input)).toStrictEqual([expected ?? input])
  })

  test('frozen input is read, and no list is shared with the caller', () => {
    const authors = Object.freeze([KEY.toUpperCase()])
    const kinds = Object.freeze([1])
    const [filter] = readFilters(Object.freeze([Object.freeze({ authors, kinds })]))
    expect(filter).toEqual({ authors: [KEY], kinds: [1] })
    expect(filter.kinds).not.toBe(kinds)
  })
})

describe('a mistake names the field and the fix', () => {
  test.each([
    [{ since: 1_700_000_000_000 }, /filter\.since looks like milliseconds.*1000/],
    [{ until: 1_700_000_000.5 }, /filter\.until .*Math\.floor/],
    [{ until: -1 }, /filter\.until .*0 or more/],
    [{ since: Number.NaN }, /filter\.since .*Unix seconds/],
    [{ since: new Date(0) }, /filter\.since .*Unix seconds/],
    [{ since: '1700000000' }, /filter\.since .*whole number/],
    [{ since: null }, /filter\.since .*whole number/],
    [{ since: 2, until: 1 }, /filter\.since is after until: swap/],
    [{ limit: 1.5 }, /filter\.limit .*whole number/],
    [{ authors: [KEY, 'npub1qqqq'] }, /filter\.authors\[1\] .*npub with nip19\.decode/],
    [{ ids: ['nostr:nevent1qqqq'] }, /filter\.ids\[0\] .*nevent with nip19\.decode/],
    [{ '#p': ['nprofile1qqqq'] }, /filter\.#p\[0\] .*nip19\.decode/],
    [{ ids: ['abcd'] }, /filter\.ids\[0\] must be 64 hex digits/],
    [{ ids: [`${KEY}\n`] }, /filter\.ids\[0\] must be 64 hex digits/],
    [{ authors: [undefined] }, /filter\.authors\[0\] must be a string/],
    [{ authors: KEY }, /filter\.authors must be an array: put/],
    [{ authors: new Set([KEY]) }, /filter\.authors must be an array/],
    [{ kinds: ['1'] }, /filter\.kinds\[0\] must be a whole number/],
    [{ '#t': [1] }, /filter\.#t\[0\] must be a string/],
    [{ search: ['a'] }, /filter\.search must be a string/],
    [{ author: [KEY] }, /filter\.author .*use 'authors'/],
    [{ Kinds: [1] }, /filter\.Kinds .*use 'kinds'/],
    [{ p: [KEY] }, /filter\.p .*use '#p'/],
    [{ tags: [] }, /filter\.tags .*a tag such as '#t'/],
    [[{}, { kind: 1 }], /filters\[1\]\.kind .*use 'kinds'/],
    [[[{}]], /filters\[0\] must be an object/],
    [null, /filter must be an object/],
    ['{"kinds":[1]}', /filter must be an object/],
    // These have no fields of their own, and would otherwise match everything.
    [Promise.resolve({ kinds: [1] }), /filter must be an object/],
    [new Map([['kinds', [1]]]), /filter must be an object/],
  ])('%j', (input, message) => {
    expect(() => readFilters(input)).toThrow(TypeError)
    expect(() => readFilters(input)).toThrow(message)
  })

  test('lists that multiply into too many REQs', () => {
    expect(() => readFilters({ authors: hexes(5000), kinds: range(6000) })).toThrow(/shorten its lists/)
  })

  test('a secret key is not repeated in the message', () => {
    expect(() => readFilters({ authors: ['nsec1hidden'] })).toThrow(/^(?!.*hidden).*secret key.*public key/)
  })
})
