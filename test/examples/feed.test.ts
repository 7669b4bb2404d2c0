import { npubEncode } from 'nostr-tools/nip19'
import type { NostrEvent } from 'rx-eose'
import { signedEvents, type TestRelay, testAuthor } from 'rx-eose/testing'
import { expect, test } from 'vitest'
import { listening, runExample } from './run'

const [READER, BUSY, QUIET, MUTED, UNFOLLOWED, UNLISTED] = [0, 1, 2, 3, 4, 5]
const now = Math.floor(Date.now() / 1000)
const key = (author: number): string => testAuthor(author).pubkey
const p = (author: number): string[] => ['p', key(author)]
const npub = (author: number): string => npubEncode(key(author))

function sign(author: number, kind: number, tags: string[][], content = '', age = 0): Promise<NostrEvent> {
  return testAuthor(author).signEvent({ kind, tags, content, created_at: now - age })
}

async function network(follows: readonly number[]) {
  const busy = await signedEvents(120, { author: BUSY, content: 'busy', newest: now - 1, step: 2 })
  const quiet = await signedEvents(5, { author: QUIET, content: 'quiet', newest: now - 2, step: 50 })
  const regretted = await sign(QUIET, 1, [], 'regretted', 20)
  const hidden = await Promise.all([
    sign(BUSY, 1, [], 'a SPOILER'),
    sign(BUSY, 1, [['t', 'Sport']], 'a muted topic'),
    sign(BUSY, 1, [], 'too old', 2 * 86_400),
    sign(MUTED, 1, [], 'a muted author'),
    sign(UNFOLLOWED, 1, [], 'no longer followed'),
  ])
  const dense = await listening({ events: [...busy, ...hidden], cap: 25, hints: false })
  const sparse = await listening({ events: [...quiet, regretted, await sign(QUIET, 5, [['e', regretted.id]])] })
  const writesTo = (author: number, { url }: TestRelay): Promise<NostrEvent> => sign(author, 10_002, [['r', url]])
  const index = await listening({
    events: await Promise.all([
      sign(READER, 3, [p(UNFOLLOWED)], '', 100),
      sign(READER, 3, [...follows.map(p), ['p', 'not a key']]),
      sign(READER, 10_000, [p(MUTED), ['word', 'spoiler'], ['t', 'sport']]),
      ...[BUSY, MUTED, UNFOLLOWED].map((author) => writesTo(author, dense)),
      writesTo(QUIET, sparse),
    ]),
  })
  const expected = [...busy, ...quiet].sort((a, b) => b.created_at - a.created_at).map(({ content }) => content)
  return { index, dense, sparse, expected }
}

test('the feed has every note by a followed author, in order, less what is muted or deleted', async () => {
  const { index, sparse, expected } = await network([BUSY, QUIET, MUTED])

  const { stdout, stderr } = await runExample('feed', ['--allow-private', npub(READER), index.url])

  expect(stdout.match(/(?<=npub1\w+ {2}).*/g)).toEqual(expected)
  expect(stderr).toContain('125 notes, complete')
  expect(new Set(sparse.requests.flat().flatMap(({ authors }) => authors))).toEqual(new Set([key(QUIET)]))
})

test('the feed names an author whom it could not read', async () => {
  const { index } = await network([QUIET, UNLISTED])

  const { stderr } = await runExample('feed', ['--allow-private', npub(READER), index.url])

  expect(stderr).toContain(`5 notes, not complete\nNot read: ${npub(UNLISTED)}\n`)
})

test('the feed follows no relay list to loopback unless it is allowed to', async () => {
  const { index, dense } = await network([BUSY])

  const { stderr } = await runExample('feed', [npub(READER), index.url])

  expect(stderr).toContain('0 notes, not complete')
  expect(dense.connectionAttempts).toBe(0)
})
