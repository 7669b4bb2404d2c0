import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { signedEvents, TestRelay } from 'rx-eose/testing'
import { test } from 'vitest'
import { MAX_FRAME_BYTES } from '../../src/relay/socket'

const BUILD = new URL('../../dist/index.js', import.meta.url).href

/** Closes its pool on the report, or on a signal from the test. Each of its timers would outlast the test. */
const CHILD = `
  import { RelayPool, report } from ${JSON.stringify(BUILD)}
  const pool = new RelayPool({ timeoutMs: 600_000, idleMs: 600_000 })
  process.stdin.on('end', () => pool.close()).resume().unref()
  pool.query([process.argv[1]], { kinds: [1] }).pipe(report()).subscribe(({ relays }) => {
    const [{ state, reason }] = Object.values(relays)
    console.log(reason ?? state)
    pool.close()
  })
`
const events = await signedEvents(10)

test.concurrent.for([
  ['never answers the close', { ignoresClose: true }, 'complete'],
  ['never sends NIP-11', { infoFault: 'never' }, 'complete'],
  ['stalls the handshake', { connect: 'stall' }, 'aborted', (relay) => relay.connectionAttempts],
  [
    'stalls a page and the close',
    { ignoresClose: true, faults: [{ on: 1, do: 'stall' }] },
    'aborted',
    (relay) => relay.requests.length,
  ],
  ['sends a huge frame', { faults: [{ on: 1, do: 'raw', frames: ['x'.repeat(MAX_FRAME_BYTES + 1)] }] }, 'protocol'],
])('a process exits by itself after close(), when the relay %s', async (row, { expect, onTestFinished }) => {
  const [, behaviour, outcome, isStuck] = row
  const relay = new TestRelay({ events, ...behaviour })
  onTestFinished(() => relay.close())
  // Killed before the 30 s after which `ws` would give up on a close by itself.
  const exit = promisify(execFile)(process.execPath, ['--input-type=module', '-e', CHILD, await relay.listen()], {
    timeout: 25_000,
  })
  if (isStuck) {
    await expect.poll(() => isStuck(relay), { timeout: 20_000 }).toBe(1)
    exit.child.stdin.end()
  }
  expect((await exit).stdout.trim()).toBe(outcome)
})
