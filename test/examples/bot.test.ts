import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Database from 'libsql'
import { nsecEncode } from 'nostr-tools/nip19'
import type { NostrEvent } from 'rx-eose'
import { signedEvents, type TestRelay, testAuthor } from 'rx-eose/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Inbox } from '../../examples/bot/inbox'
import { listening, startExample } from './run'

const bot = testAuthor(99)
const now = Math.floor(Date.now() / 1000)
const PATIENTLY = { timeout: 60_000, interval: 2 }

const mentions = (count: number, content: string, newest: number, step = 1): Promise<NostrEvent[]> =>
  signedEvents(count, { content, newest, step, tags: [['p', bot.pubkey]] })
const answered = (relay: TestRelay): unknown[] =>
  relay.events.filter(({ pubkey }) => pubkey === bot.pubkey).map(({ tags }) => tags.find(([name]) => name === 'e')?.[1])

function setUp(relay: TestRelay) {
  const folder = mkdtempSync(join(tmpdir(), 'rx-eose-bot-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  const file = join(folder, 'bot.db')
  const seen = { stdout: '', stderr: '' }
  /** Runs the bot until the condition holds, and then kills it with SIGKILL. */
  async function runUntil(holds: () => unknown, ...flags: string[]): Promise<void> {
    const child = startExample('bot', [...flags, file, relay.url], { BOT_NSEC: nsecEncode(bot.secretKey) })
    for (const name of ['stdout', 'stderr'] as const) child[name]?.on('data', (text) => (seen[name] += text))
    await vi.waitUntil(() => holds() || child.exitCode !== null, PATIENTLY)
    expect(child.exitCode, seen.stderr).toBeNull()
    child.kill('SIGKILL')
    await once(child, 'close')
  }
  return { file, seen, runUntil, runs: () => seen.stdout.match(/(?<=^answering )\w+/gm) ?? [] }
}

test('across kills, the handler runs again only for the mention in hand', { timeout: 180_000 }, async () => {
  const before = await mentions(170, 'before', now - 60, 3)
  const [whileDead, live] = [await mentions(30, 'while dead', now), await mentions(1, 'live', now)]
  const chatter = await signedEvents(10, { content: 'not for the bot', newest: now })
  const relay = await listening({ events: [...before, ...chatter], cap: 50, latencyMs: 3 })
  const { runUntil, runs } = setUp(relay)

  // Each reply waits for this process's relay, so the bot cannot run far ahead of the kill.
  const kills = [1, 60, 120]
  for (const count of kills) await runUntil(() => answered(relay).length >= count)
  expect(answered(relay).length).toBeLessThan(before.length)
  relay.publish(...whileDead)
  await runUntil(() => {
    if (answered(relay).length === 200) relay.publish(...live)
    return answered(relay).length > 200
  })

  const all = [...before, ...whileDead, ...live].map(({ id }) => id).sort()
  expect(answered(relay).sort()).toEqual(all)
  expect([...new Set(runs())].sort()).toEqual(all)
  expect(runs().length).toBeLessThanOrEqual(all.length + kills.length)
})

test('a mention that keeps failing is put aside, and can be tried again', { timeout: 180_000 }, async () => {
  const [mention] = await mentions(1, 'refused', now - 86_400)
  const relay = await listening({ events: mention ? [mention] : [], writes: { refuse: 'blocked: \x1b[2Jno' } })
  const { file, seen, runUntil, runs } = setUp(relay)

  await runUntil(() => seen.stderr.includes('failed for good'), '--retry-ms', '0')
  const db = new Database(file)
  expect(db.prepare('SELECT id, state, attempts, error FROM inbox').all()).toEqual([
    { id: mention?.id, state: 'failed', attempts: 8, error: expect.stringContaining('blocked') },
  ])
  db.close()
  expect([runs().length, seen.stderr.includes('\x1b')]).toEqual([8, false])

  relay.configure({ writes: 'accept' })
  await runUntil(() => answered(relay).length > 0, '--retry-failed')
  expect(answered(relay)).toEqual([mention?.id])
})

test('a handler that throws, or never returns, holds up no later event', async () => {
  vi.useFakeTimers({ now: 0 })
  onTestFinished(() => void vi.useRealTimers())
  const inbox = new Inbox(new Database(':memory:'), 1000)
  const runs: Record<string, number[]> = {}
  for (const [index, event] of (await mentions(3, '', 1000)).entries())
    inbox.add({ ...event, content: ['throws', 'hangs', 'works'][index] ?? '' })
  const handle = async ({ content }: NostrEvent): Promise<void> => {
    runs[content] = [...(runs[content] ?? []), Date.now() / 1000]
    if (content === 'throws') throw new Error('no')
    if (content === 'hangs') await new Promise(() => {})
  }
  void (async () => {
    for (;;)
      if (!(await inbox.handleNext(handle, () => {}))) await new Promise((resolve) => setTimeout(resolve, 60_000))
  })()
  await vi.advanceTimersByTimeAsync(86_400_000)

  expect(runs.works).toEqual([60])
  expect([runs.throws?.length, runs.hangs?.length, inbox.retryFailed()]).toEqual([8, 8, 2])
  expect(runs.throws?.at(-1)).toBeGreaterThan(5461)
})
