import { existsSync, writeFileSync } from 'node:fs'
import { npubEncode, nsecEncode } from 'nostr-tools/nip19'
import { signedEvents, testAuthor, unsignedEvents } from 'rx-eose/testing'
import { expect, it } from 'vitest'
import { listen, parseLines, read, readJson, run, scratch, sortedIds, start, until } from './command'

const events = await signedEvents(120, { author: (index) => index % 2 })
const many = unsignedEvents(40_000)
const CONTROL = /[^\P{Cc}\n]|\u202e/u

it('writes each valid event once, in order, with the table and the report apart', async () => {
  const forged = { ...unsignedEvents(1, { content: 'forged' })[0] }
  const relays = [
    await listen({ events, cap: 50 }),
    await listen({ events: [forged, ...events.slice(40)], hints: false }),
  ]
  const report = scratch()('report.json')
  const { code, stdout, stderr } = await run([
    'fetch',
    '--ordered',
    '--report',
    report,
    ...relays.map(({ url }) => url),
  ])
  expect(parseLines(stdout)).toEqual(events)
  expect(stderr).toContain('Complete (exhausted): 120 events written.')
  expect(stderr).toContain('1 event dropped')
  expect(readJson(report)).toMatchObject({ complete: true, events: 120 })
  expect(code).toBe(0)
})

it('takes a filter on stdin beside flags, and exits 0 at a limit', async () => {
  const { url } = await listen({ events })
  const output = scratch()('out.jsonl')
  const author = `nostr:${npubEncode(testAuthor(1).pubkey)}`
  const args = ['fetch', '--filter', '-', '-a', author, '-l', '3', '-q', '-o', output, url]
  expect(await run(args, { stdin: '\ufeff{"kinds":[1]}\r\n\r\n' })).toEqual({ code: 0, stdout: '', stderr: '' })
  expect(parseLines(read(output))).toEqual([events[1], events[3], events[5]])
})

it('exits 3 with the gaps, and lets no control character through', async () => {
  const [nasty] = await signedEvents(1, { content: '\x1b[2J\x9b2J\u202e' })
  const reason = 'blocked: \x1b]0;owned\x07\u202e'
  const relays = [await listen({ events: [nasty] }), await listen({ faults: [{ on: 'every', do: 'closed', reason }] })]
  const { code, stdout, stderr } = await run(['fetch', '-q', '-s', '2023-01-01', ...relays.map(({ url }) => url)])
  expect(parseLines(stdout)).toEqual([nasty])
  expect(stderr).toContain('gap (refused): any event, from 2023-01-01T00:00:00Z')
  expect(stdout + stderr).not.toMatch(CONTROL)
  expect(code).toBe(3)
})

it('signs in with the key in the environment', async () => {
  const { pubkey, secretKey } = testAuthor(5)
  const { url } = await listen({ events, auth: { allow: [pubkey] } })
  const { code, stderr } = await run(['fetch', url], { env: { NOSTR_SECRET_KEY: nsecEncode(secretKey) } })
  expect(stderr).toContain(`read as ${npubEncode(pubkey)}`)
  expect(code).toBe(0)
})

it('reads authors from their own relays, but private ones only when allowed', async () => {
  const home = await listen({ events })
  const index = await listen({ events: await signedEvents(1, { kind: 10_002, tags: [['r', home.url]] }) })
  const args = ['fetch', '--outbox', '-a', testAuthor(0).pubkey, index.url]
  expect(await run(args)).toMatchObject({ code: 3, stdout: '', stderr: expect.stringContaining('--allow-private') })
  const { code, stdout } = await run([...args, '--allow-private'])
  expect([code, parseLines(stdout).length]).toEqual([0, 60])
})

it('follows live events until it is stopped', async () => {
  const relay = await listen({ events: events.slice(1) })
  const { child, seen, ended } = start(['fetch', '--live', relay.url])
  await until(() => seen.stderr.includes('History is complete'))
  relay.publish(events[0])
  await until(() => seen.stdout.includes(events[0].id))
  child.kill('SIGTERM')
  expect(sortedIds(parseLines((await ended).stdout))).toEqual(sortedIds(events))
})

it('ends on SIGINT with a report whose gap covers all that is missing', async () => {
  const relay = await listen({ events, cap: 50, faults: [{ on: { from: 2 }, do: 'silence' }] })
  const report = scratch()('report.json')
  const { child, seen, ended } = start(['fetch', '--report', report, relay.url])
  await until(() => /paging, 50 events, back to 2023-11-14/.test(seen.stderr))
  expect(readJson(report).complete).toBe(false)
  child.kill('SIGINT')
  const { code, stdout } = await ended
  const [{ reason, gaps }] = Object.values(readJson(report).relays)
  expect([code, reason, parseLines(stdout).length]).toEqual([3, 'aborted', 50])
  expect(gaps[0].filter.until).toBeGreaterThanOrEqual(events[50].created_at)
})

it('ends quietly under head, and does not call that complete', async () => {
  const { url } = await listen({ events: many })
  const report = scratch()('report.json')
  const shell = 'set -o pipefail; "$@" | head -n 2'
  const { code, stdout, stderr } = await run(['fetch', '--no-verify', '--report', report, url], { shell })
  expect([code, parseLines(stdout).length]).toEqual([0, 2])
  expect(stderr).not.toMatch(/rx-eose|EPIPE|omplete/)
  expect(readJson(report).complete).toBe(false)
})

it('fetches no further ahead than a slow reader allows', async () => {
  const relay = await listen({ events: many })
  const { child, seen, ended } = start(['fetch', '--no-verify', relay.url])
  child.stdout.pause()
  // The first line of progress comes long after an unhindered fetch would have got this far.
  await until(() => seen.stderr.includes('events') && relay.subscriptions === 0)
  expect(relay.requests.length * 500).toBeLessThan(many.length * 0.75)
  child.stdout.resume()
  const { code, stdout } = await ended
  expect([code, new Set(sortedIds(parseLines(stdout))).size]).toEqual([0, many.length])
})

it.runIf(existsSync('/dev/full'))('fails when stdout is a full disk', async () => {
  const { url } = await listen({ events: events.slice(0, 1) })
  expect(await run(['fetch', url], { shell: '"$@" > /dev/full' })).toMatchObject({
    code: 4,
    stderr: expect.stringMatching(/^rx-eose: cannot write the output: no space/m),
  })
})

it('touches no file and no relay on wrong usage', async () => {
  const relay = await listen()
  const output = scratch()('out.jsonl')
  writeFileSync(output, 'mine')
  const { code, stderr } = await run(['fetch', '-o', output, '-s', '01/02/2024', relay.url])
  expect([code, read(output), relay.connections]).toEqual([2, 'mine', 0])
  expect(stderr).toMatch(/--since.*ambiguous/)
})
