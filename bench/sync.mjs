// npm run bench:sync [-- EVENTS]: a store that lacks five old events, beside a peer that has to read everything.
import { setMaxListeners } from 'node:events'
import { NostrFetcher } from 'nostr-fetch'
import { RelayPool } from 'rx-eose'
import { memoryStore } from 'rx-eose/store'
import { sync } from 'rx-eose/sync'
import { signedEvents, TestRelay } from 'rx-eose/testing'
import { lastValueFrom } from 'rxjs'
import WebSocket from 'ws'

const count = Number(process.argv[2] ?? 10_000)
const events = await signedEvents(count, { step: 60, content: 'x'.repeat(100) })
const held = events.filter((_, index) => index % Math.ceil(count / 5) !== 7)
const relay = new TestRelay({ events, negentropy: 'answers', hints: false })
const url = await relay.listen()

let bytes = 0
class Metered extends WebSocket {
  constructor(...args) {
    super(...args)
    this.on('message', (data) => (bytes += data.length))
  }
  send(text) {
    bytes += Buffer.byteLength(text)
    super.send(text)
  }
}

async function measure(name, findMissing) {
  const start = performance.now()
  bytes = 0
  const found = await findMissing()
  if (found !== count - held.length) throw new Error(`${name} found ${found} events`)
  return { name, kB: Math.round(bytes / 1000), ms: Math.round(performance.now() - start) }
}

const store = memoryStore()
await store.write([{ identity: '', events: held }], [])
const ours = await measure('rx-eose/sync', async () => {
  const pool = new RelayPool({ WebSocket: Metered })
  const { report } = await lastValueFrom(pool.relays([url]).pipe(sync(store, { kinds: [1] })))
  pool.close()
  return report.complete && report.relays[url].downloaded
})
const ids = new Set(held.map(({ id }) => id))
// It checks no signature here, which is the most that a backup could save.
const peer = await measure('nostr-fetch', async () => {
  // It adds an abort listener for each page.
  setMaxListeners(0)
  const fetcher = NostrFetcher.init({ webSocketConstructor: Metered })
  const all = await fetcher.fetchAllEvents([url], { kinds: [1] }, {}, { skipVerification: true })
  fetcher.shutdown()
  return all.filter(({ id }) => !ids.has(id)).length
})
await relay.close()
console.table([ours, peer])
console.log(
  `The peer moves ${(peer.kB / ours.kB).toFixed(0)} times the bytes, in ${(peer.ms / ours.ms).toFixed(1)} times the time.`,
)
