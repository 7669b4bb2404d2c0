// npm run bench:strfry -- PATH_TO_STRFRY: backups, restores and diffs by the built command, against two on loopback.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { signedEvents, testAuthor } from 'rx-eose/testing'

if (!process.argv[2]) throw new Error('give the path of a strfry binary')
const [binary, cli] = [resolve(process.argv[2]), join(import.meta.dirname, '../dist/cli.js')]
const cwd = mkdtempSync(join(tmpdir(), 'rx-eose-strfry-'))
const children = []
let bytes = 0
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL')
  rmSync(cwd, { recursive: true, force: true })
})

async function listen(onSocket) {
  const server = createServer(onSocket).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return server
}

/** An empty strfry behind a port that counts bytes. Compression is off, so that they are those of the messages. */
async function start(name) {
  const spare = await listen()
  const { port } = spare.address()
  await once(spare.close(), 'close')
  const meter = await listen((client) => {
    const relay = connect(port, '127.0.0.1')
    for (const socket of [client, relay])
      socket
        .setNoDelay()
        .on('data', ({ length }) => (bytes += length))
        .on('error', () => {})
    client.pipe(relay).pipe(client)
  })
  const config = `--config=${name}.conf`
  const settings = ['bind = "127.0.0.1"', `port = ${port}`, 'nofiles = 0', 'compression {', 'enabled = false', '}']
  mkdirSync(join(cwd, name))
  writeFileSync(join(cwd, `${name}.conf`), [`db = "./${name}/"`, 'relay {', ...settings, '}', ''].join('\n'))
  children.push(spawn(binary, [config, 'relay'], { cwd, stdio: 'ignore' }))
  await sleep(2000)
  const call = (verb, input) => execFileSync(binary, [config, verb], { cwd, input, stdio: 'pipe', maxBuffer: 2 ** 28 })
  return {
    url: `ws://127.0.0.1:${meter.address().port}`,
    add: (events) => call('import', events.map((event) => `${JSON.stringify(event)}\n`).join('')),
    ids: () => idsIn(call('export')),
  }
}

const linesIn = (text) => String(text).split('\n').filter(Boolean).map(JSON.parse)
const idsIn = (text) =>
  String(
    linesIn(text)
      .map(({ id }) => id)
      .sort(),
  )
const file = (name) => readFileSync(join(cwd, name))
const rows = []

/** `isRight` goes by strfry's own export, and not by what the command says. */
async function measure(name, args, code, isRight) {
  bytes = 0
  const all = [cli, ...args, '-q', '-a', testAuthor(0).pubkey, '--trace', 'trace']
  const child = spawn(process.execPath, all, { cwd, env: {}, stdio: ['ignore', 'pipe', 'inherit'] })
  const [stdout, [exit]] = await Promise.all([child.stdout.toArray(), once(child, 'close')])
  if (exit !== code || !isRight(stdout.join(''))) throw new Error(`${name}: wrong result, with exit code ${exit}`)
  const REQs = linesIn(file('trace')).filter(({ type }) => type === 'sent').length
  rows.push({ name, exit, REQs, kB: Math.round(bytes / 1000) })
}

const now = Math.floor(Date.now() / 1000)
const notes = (count, newest, step) => signedEvents(count, { newest, step, content: 'x'.repeat(100) })
const [a, b] = [await start('a'), await start('b')]
const isCopy = (name) => () => idsIn(file(name)) === a.ids()
const areEqual = () => a.ids() === b.ids()
const backup = ['sync', a.url, 'sync.jsonl']
const reconcile = ['fetch', '--checkpoint', 'fetch.json', '-o', 'fetch.jsonl', '--reconcile', a.url]

a.add(await notes(2000, now - 3600, 3600))
await measure('first backup: sync', backup, 0, isCopy('sync.jsonl'))
await measure('first backup: fetch --reconcile', reconcile, 0, isCopy('fetch.jsonl'))
a.add(await notes(1, now, 1))
await measure('one new note: sync', backup, 0, isCopy('sync.jsonl'))
await measure('one new note: fetch --reconcile', reconcile, 0, isCopy('fetch.jsonl'))
await measure('restore to an empty relay', ['sync', 'sync.jsonl', b.url], 0, areEqual)
await measure('diff of the backup and that relay', ['diff', 'sync.jsonl', b.url], 0, (out) => out === '')
const late = await notes(5, now - 500_001, 1_000_000)
a.add(late)
await measure('five late notes: sync', backup, 0, isCopy('sync.jsonl'))
await measure('five late notes: fetch --reconcile', reconcile, 0, isCopy('fetch.jsonl'))
const namesLate = (out) => String(out.match(/(?<=^< )\w+/gm).sort()) === String(late.map(({ id }) => id).sort())
await measure('diff of two relays, five apart', ['diff', a.url, b.url], 1, namesLate)
await measure('moving those five', ['sync', a.url, b.url], 0, areEqual)
await measure('proving it', ['diff', a.url, b.url], 0, (out) => out === '')
console.table(rows)
process.exit(0)
