// npm start [-- RELAY_URL...]
import { RelayPool } from 'rx-eose'
import { plainText } from '../plain-text'
import { compare, MAX_EVENTS, MAX_SECONDS } from './compare'
import { startRelays } from './relays'

async function readEmbedded(pool: RelayPool): Promise<void> {
  const relays = await startRelays()
  try {
    const held = new Set([...relays.values()].flatMap(({ events }) => events.map(({ id }) => id)))
    console.log(`Reading ${relays.size} embedded relays, which hold ${held.size} distinct notes.\n`)
    await compare(pool, new Map([...relays].map(([name, { url }]) => [url, name])), { kinds: [1] })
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
  await compare(pool, names, { kinds: [1], since: until - 3600, until })
}

const urls = process.argv.slice(2)
const pool = new RelayPool()
try {
  await (urls.length > 0 ? readGiven(pool, urls) : readEmbedded(pool))
} finally {
  pool.close()
}
