import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { signedEvents, testAuthor } from '../../dist/testing.js'
import { assertComplete } from './client.mjs'
import { serve } from './server.mjs'

const run = promisify(execFile)
const me = testAuthor(1)
const notes = await signedEvents(250, { perSecond: 7 })
const letters = await signedEvents(120, { kind: 4, tags: [['p', me.pubkey]] })
const info = { name: 'over TLS' }

/** Makes a self-signed certificate with the `openssl` command. Its file is removed when the test ends. */
async function certify(context, subject = 'IP:127.0.0.1') {
  const directory = await mkdtemp(join(tmpdir(), 'rx-eose-tls-'))
  context.after(() => rm(directory, { recursive: true }))
  const [key, cert] = [join(directory, 'key.pem'), join(directory, 'cert.pem')]
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=relay'.split(' ')
  await run('openssl', [...request, '-addext', `subjectAltName=${subject}`, '-keyout', key, '-out', cert])
  return { file: cert, key: await readFile(key), cert: await readFile(cert) }
}

async function readTrusting(trusted, url, filter) {
  const reader = fileURLToPath(new URL('tls-reader.mjs', import.meta.url))
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: trusted?.file, NODE_TLS_REJECT_UNAUTHORIZED: undefined }
  const { stdout } = await run(process.execPath, [reader, url, JSON.stringify(filter)], { env, timeout: 60_000 })
  return JSON.parse(stdout)
}

function assertUnreachable({ status, events, info }, detail) {
  assert.deepEqual([status.state, status.reason, events, info], ['incomplete', 'unreachable', [], undefined])
  assert.deepEqual(
    status.gaps.map(({ filter }) => filter),
    [{ kinds: [1] }],
  )
  assert.match(status.detail, detail)
}

test('with a trusted certificate, pages and NIP-11 are read', async (context) => {
  const tls = await certify(context)
  const result = await readTrusting(tls, await serve(context, notes, { tls, info }), { kinds: [1] })
  assertComplete(result, notes)
  assert.equal(result.info.name, info.name)
})

test('with a trusted certificate, a sign-in is accepted', async (context) => {
  const tls = await certify(context)
  const url = await serve(context, letters, { tls, nip42: true })
  const result = await readTrusting(tls, url, { kinds: [4], '#p': [me.pubkey] })
  assertComplete(result, letters)
  assert.equal(result.status.authenticatedAs, me.pubkey)
})

test('an untrusted certificate is unreachable', async (context) => {
  const url = await serve(context, notes, { tls: await certify(context), info })
  assertUnreachable(await readTrusting(undefined, url, { kinds: [1] }), /self.signed certificate/)
})

test('a trusted certificate for another name is unreachable', async (context) => {
  const tls = await certify(context, 'DNS:relay.example')
  const url = await serve(context, notes, { tls, info })
  assertUnreachable(await readTrusting(tls, url, { kinds: [1] }), /does not match certificate/)
})
