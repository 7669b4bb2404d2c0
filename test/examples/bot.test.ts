import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { nsecEncode } from 'nostr-tools/nip19'
import type { NostrEvent } from 'rx-eose'
import { signedEvents, type TestRelay, testAuthor } from 'rx-eose/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { listening, startExample } from './run'

const bot = testAuthor(99)
const PATIENTLY = { timeout: 40_000, interval: 2 }

const parentOf = (reply: NostrEvent): string | undefined => reply.tags.find(([name]) => name === 'e')?.[1]
const answered = (relay: TestRelay): unknown[] =>
  relay.events.filter(({ pubkey }) => pubkey === bot.pubkey).map(parentOf)
const sent = (relay: TestRelay): unknown[] =>
  relay.received.flatMap(([type, event]) => (type === 'EVENT' ? [parentOf(event as NostrEvent)] : []))

test('the bot, killed in the middle, replies to every mention exactly once', { timeout: 120_000 }, async () => {
  const now = Math.floor(Date.now() / 1000)
  const mentions = (count: number, content: string, newest: number, step: number): Promise<NostrEvent[]> =>
    signedEvents(count, { content, newest, step, tags: [['p', bot.pubkey]] })
  const before = await mentions(90, 'before', now - 86_400, 60)
  const whileDead = await mentions(30, 'while dead', now, 1)
  const live = await mentions(3, 'live', now, 1)
  const chatter = await signedEvents(10, { content: 'not for the bot', newest: now })
  const relay = await listening({ events: [...before, ...chatter], cap: 20, latencyMs: 10 })

  const folder = mkdtempSync(join(tmpdir(), 'rx-eose-bot-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  const file = join(folder, 'checkpoint.json')
  const start = () => startExample('bot', [file, relay.url], { BOT_NSEC: nsecEncode(bot.secretKey) })

  // Each reply waits for this process's relay, so the bot cannot run far ahead of the kill.
  const first = start()
  await vi.waitUntil(() => answered(relay).length >= 50, PATIENTLY)
  first.kill('SIGKILL')
  await once(first, 'exit')
  expect(answered(relay).length).toBeLessThan(before.length)
  expect(existsSync(file)).toBe(true)

  relay.publish(...whileDead)
  start()
  await vi.waitUntil(() => new Set(answered(relay)).size >= before.length + whileDead.length, PATIENTLY)
  relay.publish(...live)
  const all = [...before, ...whileDead, ...live].map(({ id }) => id)
  await vi.waitUntil(() => new Set(answered(relay)).size >= all.length, PATIENTLY)

  expect(answered(relay).sort()).toEqual(all.sort())
  // Some mentions came again, so the single replies above are the bot's doing. Those before the checkpoint did not.
  expect(sent(relay).length).toBeGreaterThan(all.length)
  expect(sent(relay).filter((id) => id === before[0]?.id)).toHaveLength(1)
})
