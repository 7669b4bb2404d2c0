import * as fs from 'node:fs'
import { signedEvents } from 'rx-eose/testing'
import { expect, it } from 'vitest'
import { startProxy } from '../support/proxy'
import { jsonLines, listen, parseLines, read, readJson, run, scratch, sortedIds, start, until } from './command'

const events = await signedEvents(8)
const refusingFrom = (from: number) => [{ on: { from }, do: 'closed', reason: 'blocked: no' }]
const idsIn = (path: string) => sortedIds(parseLines(read(path)))

async function setUp(behaviour = {}) {
  const [relay, file] = [await listen({ events, cap: 4, ...behaviour }), scratch()]
  const [out, report] = [file('out.jsonl'), file('report.json')]
  const args = ['fetch', '-k', '1', relay.url, '-o', out, '--report', report]
  return { relay, file, out, report, args, backup: [...args, '--checkpoint', file('state.json')] }
}

it('keeps old content, links and modes through failed runs, until one ends whole', async () => {
  const { relay, file, out, report, args } = await setUp({ faults: refusingFrom(1) })
  const [real, old] = [file('real'), file('real.rx-old')]
  fs.writeFileSync(real, 'mine', { mode: 0o600 })
  fs.writeFileSync(report, 'earlier', { mode: 0o600 })
  fs.symlinkSync('real', out)
  expect([(await run(args)).code, read(out), readJson(report).complete]).toEqual([3, 'mine', false])
  for (const kept of ['mine', `mine\n${jsonLines(events.slice(0, 4))}`, `mine\n${jsonLines(events.slice(0, 4))}`]) {
    relay.configure({ faults: refusingFrom(relay.requests.length + 2) })
    expect((await run(args)).code).toBe(3)
    expect([idsIn(out).length, read(`${report}.rx-old`)]).toEqual([4, 'earlier'])
    expect(read(old).startsWith('mine') && read(old).length).toBe(kept.length)
  }
  expect([real, old, report].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o600])
  relay.configure({ faults: [] })
  expect([(await run([...args, '-l', '2'])).code, idsIn(real).length]).toEqual([0, 2])
  expect(fs.readdirSync(file('.')).sort()).toEqual(['out.jsonl', 'real', 'report.json'])
})

it('gives a complete answer of no events as an empty file, beside the old content', async () => {
  const { out, args } = await setUp({ events: [] })
  fs.writeFileSync(out, 'mine')
  expect([(await run(args)).code, read(out), read(`${out}.rx-old`)]).toEqual([0, '', 'mine'])
})

it('replaces a file whose folder is not writable, and still keeps the old content', async () => {
  const { relay, file } = await setUp({ faults: refusingFrom(2) })
  const [out, TMPDIR] = [file('out.jsonl'), scratch()('.')]
  fs.writeFileSync(out, 'mine')
  const unprivileged = process.getuid() === 0 ? 'setpriv --bounding-set=-dac_override' : ''
  const shell = `cd "${file('.')}"; chmod a-w .; ${unprivileged} "$@"; code=$?; chmod u+w .; exit $code`
  const fetch = () => run(['fetch', relay.url, '-o', out], { shell, env: { TMPDIR } })
  const kept = /is kept in (\S+)\.\n/.exec((await fetch()).stderr)[1]
  expect([kept.startsWith(TMPDIR), read(kept), idsIn(out).length]).toEqual([true, 'mine', 4])
  relay.configure({ faults: [] })
  expect([(await fetch()).code, idsIn(out), fs.readdirSync(TMPDIR).length]).toEqual([0, sortedIds(events), 1])
})

it('writes straight to a named pipe and to standard output', async () => {
  const { relay, file } = await setUp()
  const shell = `cd "${file('.')}"; mkfifo pipe; cat pipe > got & echo first > log; "$@" >> log; wait`
  await run(['fetch', relay.url, '-o', 'pipe', '--report', '/dev/stdout'], { shell })
  expect(idsIn(file('got'))).toEqual(sortedIds(events))
  expect(read(file('log'))).toMatch(/^first\n\{\s+"complete": true/)
  expect(fs.readdirSync(file('.')).sort()).toEqual(['got', 'log', 'pipe'])
})

it('keeps a second run off an output by any name, but not after the first was killed', async () => {
  const { relay, file, out, args } = await setUp({ faults: [{ on: { from: 2 }, do: 'silence' }] })
  fs.writeFileSync(out, 'mine')
  fs.symlinkSync(out, file('soft'))
  fs.linkSync(out, file('hard'))
  const { child, ended } = start([...args, '--timeout', '100'])
  await until(() => read(out).includes(events[0].id))
  for (const other of [[file('soft'), '--checkpoint', file('other.json')], [file('hard')]]) {
    const { code, stderr } = await run(['fetch', relay.url, '-o', ...other])
    expect([code, stderr]).toEqual([2, expect.stringContaining(`process ${child.pid} is using`)])
  }
  child.kill('SIGKILL')
  await ended
  expect(read(`${out}.rx-old`)).toBe('mine')
  // As if the dead run's id had gone to another process.
  if (process.platform === 'linux') fs.writeFileSync(`${out}.rx-lock/${process.pid}.1-0`, '')
  relay.configure({ faults: [] })
  expect([(await run(args)).code, idsIn(out)]).toEqual([0, sortedIds(events)])
})

it('mends altered events in a backup, and says so until it can', async () => {
  const { relay, out, backup } = await setUp()
  await run(backup)
  const changes = [{ content: 'altered' }, { sig: events[7].sig }, { sig: 'short' }, { id: 'f'.repeat(64) }]
  fs.writeFileSync(out, jsonLines(events.map((event, n) => ({ ...event, ...changes[n] }))))
  const forgetful = await listen({ events: events.slice(1) })
  const { code, stderr } = await run(backup.map((each) => (each === relay.url ? forgetful.url : each)))
  expect([code, stderr]).toEqual([3, expect.stringMatching(/Mended 3.*\nNo relay sent a true copy of 1/)])
  expect(readJson(`${out}.rx-altered`).content).toBe('altered')
  expect((await run(backup)).code).toBe(0)
  expect(parseLines(read(out)).sort((a, b) => b.created_at - a.created_at)).toEqual(events)
  expect(fs.existsSync(`${out}.rx-altered`)).toBe(false)
})

it('refuses an over-long line under a small heap', async () => {
  const { relay, file, out, backup } = await setUp()
  const env = { NODE_OPTIONS: '--max-old-space-size=256' }
  fs.writeFileSync(out, '{"content":"')
  fs.truncateSync(out, 2 ** 30)
  const results = await Promise.all([
    run(backup, { env }),
    run(['fetch', '--filter', out, relay.url], { env }),
    run(['fetch', '-a', '@-', relay.url], { env, shell: '"$@" < /dev/zero' }),
    run(['fetch', '-o', file('other'), '--checkpoint', file('state.json'), '@-'], { env, shell: 'yes | "$@"' }),
  ])
  for (const result of results) expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/\d MiB/) })
  expect(fs.statSync(out).size).toBe(2 ** 30)
})

it.each([
  ['the same', [], /^Resuming.*4 new events, 8 in/s],
  ['wider', ['-k', '7'], /too old to say which.*6 new events, 10 in/s],
])('goes on with the files of the first release, for %s filters', async (_, flags, said) => {
  const reactions = flags.length > 0 ? await signedEvents(2, { kind: 7 }) : []
  const { relay, file, out, report, backup } = await setUp({ events: [...events, ...reactions] })
  fs.cpSync(new URL('../fixtures/backup-v1', import.meta.url), file('.'), { recursive: true })
  // A checkpoint is bound to its relay's address.
  const [url] = Object.keys(readJson(report).relays)
  const proxy = await startProxy({ routes: { [new URL(url).host]: relay.url } })
  backup.splice(backup.indexOf(relay.url), 1, url, '--proxy', `socks5://${proxy.host}`)
  const before = read(out)
  const gaps = Object.values(readJson(report).relays).flatMap(({ gaps }) => gaps.map(({ filter }) => filter))
  const { stdout } = await run(['fetch', '--filter', JSON.stringify(gaps), relay.url])
  expect(parseLines(stdout)).toEqual(expect.arrayContaining(events.slice(4)))
  for (const expected of [said, /^Resuming.* 0 new events/s]) {
    expect(await run([...backup, ...flags])).toMatchObject({ code: 0, stderr: expect.stringMatching(expected) })
    expect([read(out).startsWith(before), idsIn(out)]).toEqual([true, sortedIds([...events, ...reactions])])
  }
})
