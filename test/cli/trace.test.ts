import { existsSync, writeFileSync } from 'node:fs'
import { nsecEncode } from 'nostr-tools/nip19'
import { bytesToHex } from 'nostr-tools/utils'
import { signedEvents, testAuthor } from 'rx-eose/testing'
import { expect, it } from 'vitest'
import { startProxy } from '../support/proxy'
import { listen, parseLines, read, run, scratch } from './command'

const events = await signedEvents(70, { content: 'confidential' })

it('tells of each REQ, its answer and its rule, between the question and the report', async () => {
  const [relay, path] = [await listen({ events, cap: 30 }), scratch()('trace')]
  writeFileSync(path, '{"type":"trace","at":0}\n{"type":"sent"}\n')
  expect((await run(['fetch', '-k', '1', '--trace', path, relay.url])).code).toBe(0)
  const entries = parseLines(read(path))
  const ofType = (type: string) => entries.filter((entry) => entry.type === type)
  expect(entries.slice(0, 2)).toMatchObject([{ command: 'fetch' }, { type: 'question', filters: [{ kinds: [1] }] }])
  expect(ofType('sent').map(({ filter }) => [filter])).toEqual(relay.requests)
  expect(ofType('page')).toMatchObject(relay.requests.map(() => ({ relay: relay.url, rule: expect.any(String) })))
  expect(ofType('page')[0].answer).toMatchObject({ events: 30, hints: ['more'] })
  expect(entries.at(-1)).toMatchObject({ type: 'report', report: { complete: true, events: 70 } })
})

it.each(['fetch', 'audit'])('of %s holds no key, password, token or event', async (command) => {
  const { secretKey } = testAuthor(9)
  const nsec = nsecEncode(secretKey)
  const faults = [{ on: { from: 3 }, do: 'closed', reason: `blocked: \x1b[2J${nsec}` }]
  const [relay, path] = [await listen({ events, cap: 30, auth: {}, faults }), scratch()('trace')]
  const open = await listen({ events })
  const [host, other] = [relay, open].map(({ url }) => new URL(url).host)
  const proxy = await startProxy({ routes: { [host]: relay.url, [other]: open.url }, login: 'me:hunter2' })
  const env = { NOSTR_SECRET_KEY: nsec, RX_EOSE_PROXY: `socks5://me:hunter2@${proxy.host}` }
  await run([command, '-k', '1', '--trace', path, relay.url, `ws://me:hunter3@${other}/?token=hunter4`], { env })
  expect(relay.auths).toBe(1)
  expect(parseLines(read(path)).map(({ relay }) => relay)).toContain(`ws://[hidden]@${other}/?[hidden]`)
  expect(read(path)).toContain('[2J[secret key]')
  for (const secret of ['hunter', nsec, bytesToHex(secretKey), 'confidential', '\x1b'])
    expect(read(path)).not.toContain(secret)
})

it('overwrites nothing but a trace', async () => {
  const [relay, path] = [await listen({ events }), scratch()('notes')]
  writeFileSync(path, 'mine')
  const { code, stderr } = await run(['audit', '-k', '1', '--trace', path, relay.url])
  expect([code, stderr, read(path)]).toEqual([2, expect.stringContaining('other than a trace'), 'mine'])
})

it.runIf(existsSync('/dev/full'))('that cannot be written does not stop the fetch', async () => {
  const { url } = await listen({ events })
  const { code, stdout, stderr } = await run(['fetch', '-q', '--trace', '/dev/full', url])
  expect([code, parseLines(stdout).length]).toEqual([0, 70])
  expect(stderr).toMatch(/^The trace ends early.*no space.*\n$/)
})
