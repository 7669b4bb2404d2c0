// Pushes live events through one query, and prints the memory that is still in use after each round.
import { setImmediate as nextTurn } from 'node:timers/promises'
import { RelayPool } from 'rx-eose'
import { inMemory, TestRelay } from 'rx-eose/testing'
import { mockEvents } from './scenarios.mjs'

const ROUNDS = 8
const PER_ROUND = 200_000
const BURST = 1000

const relay = new TestRelay()
const pool = new RelayPool({ verify: false, ...inMemory([relay]) })
let delivered = 0
await new Promise((resolve) =>
  pool.query([relay.url], { kinds: [1] }, { live: true, checkpoints: true }).subscribe(({ type }) => {
    if (type === 'event') delivered++
    if (type === 'report') resolve()
  }),
)
const [, subscription] = relay.received[0]

for (let sent = 0; sent < ROUNDS * PER_ROUND; ) {
  // Broadcasting keeps the relay, which shares this process, from storing them.
  for (const event of mockEvents(BURST, { first: sent })) relay.broadcast(['EVENT', subscription, event])
  sent += BURST
  while (delivered < sent) await nextTurn()
  if (sent % PER_ROUND > 0) continue
  globalThis.gc()
  await nextTurn()
  globalThis.gc()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  console.log(
    `  after ${sent.toLocaleString('en').padStart(9)} live events: ${((heapUsed + arrayBuffers) / 2 ** 20).toFixed(1)} MB`,
  )
}
pool.close()
