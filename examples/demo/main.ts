// npm start [-- RELAY_URL...]
import { RelayPool } from 'rx-eose'
import { memoryStore } from 'rx-eose/store'
import { signedEvents } from 'rx-eose/testing'
import { plainText } from '../plain-text'
import { readAgain } from './again'
import { compare, MAX_EVENTS, MAX_SECONDS } from './compare'
import { startRelays } from './relays'

const store = memoryStore()

async function readEmbedded(pool: RelayPool): Promise<void> {
  const relays = await startRelays()
  try {
    const held = new Set([...relays.values()].flatMap(({ events }) => events.map(({ id }) => id)))
    console.log(`Reading ${relays.size} embedded relays, which hold ${held.size} distinct notes.\n`)
    const names = new Map([...relays].map(([name, { url }]) => [url, name]))
    await compare(pool, names, { kinds: [1] }, store)

    const news = await signedEvents(3, { newest: Math.floor(Date.now() / 1000) })
    for (const relay of relays.values()) relay.publish(...news)
    console.log(`\nThe relays get ${news.length} new notes. A second run, with the store that the first one filled:\n`)
    await readAgain(pool, names, { kinds: [1] }, store)
    console.log('\nTo read relays of your choice: npm start -- wss://relay.example')
  } finally {
    await Promise.all([...relays.values()].map((relay) => relay.close()))
  }
}

async function readGiven(pool: RelayPool, urls: readonly string[]): Promise<void> {
  console.log(`Reading the last hour of notes, up to ${MAX_EVENTS} events or ${MAX_SECONDS} seconds.\n`)
  const names = new Map(urls.map((url) => [pool.relay(url).url, plainText(url, 40)]))
  // Both readings get the same closed hour, so that notes posted meanwhile do not count for one of them.
  const until = Math.floor(Date.now() / 1000)
  const filter = { kinds: [1], since: until - 3600, until }
  await compare(pool, names, filter, store)
  console.log('\nA second run, with the store that the first one filled. Only the last 10 minutes may have changed:\n')
  await readAgain(pool, names, filter, store)
}

const urls = process.argv.slice(2)
const pool = new RelayPool()
try {
  await (urls.length > 0 ? readGiven(pool, urls) : readEmbedded(pool))
} finally {
  pool.close()
}
