// Fills cards in a process of its own, and counts what passes over its sockets. Neither side verifies signatures.
import { once } from 'node:events'
import Socket from 'ws'

const wire = { requests: 0, bytes: 0 }
class WebSocket extends Socket {
  constructor(url) {
    super(url)
    this.on('message', (frame) => {
      wire.bytes += frame.length
    })
  }

  send(text) {
    wire.requests += Number(text.startsWith('["REQ"'))
    wire.bytes += Buffer.byteLength(text)
    super.send(text)
  }
}

/** Each gives a function that makes a client. That gives a card's three lookups, and a way to read their values. */
const contenders = {
  async 'rx-eose'({ urls, withStore }) {
    const { RelayPool } = await import('rx-eose')
    const { lookup } = await import('rx-eose/lookup')
    const { memoryStore } = await import('rx-eose/store')
    return () => {
      // A store takes only verified events, so there every signature is taken for good.
      const pool = new RelayPool({ verify: withStore ? () => true : false, WebSocket, timeoutMs: 60_000 })
      const find = lookup(pool, urls, { allowPrivate: true, store: withStore ? memoryStore() : undefined })
      return {
        ask: ({ pubkey, parent, id, relays }) => [
          find.latest({ kind: 0, pubkey }),
          find.event({ id: parent, relays }),
          find.all({ kinds: [7], '#e': [id] }),
        ],
        eventsIn({ verdict, event, events = event ? [event] : [] }) {
          if (verdict === 'unknown') throw new Error('a lookup was left unknown')
          return events
        },
        close: () => pool.close(),
      }
    }
  },

  // Its loaders gather calls for a second by default. Here they wait as long as ours do.
  async applesauce({ urls }) {
    const { RelayPool, createAddressLoader, createEventLoader, createTagValueLoader } = await import(
      './peers/applesauce.mjs'
    )
    return () => {
      const pool = new RelayPool({ WebSocket })
      const options = { extraRelays: urls, bufferTime: 10 }
      const [profile, note] = [createAddressLoader(pool, options), createEventLoader(pool, options)]
      const reactions = createTagValueLoader(pool, 'e', { ...options, kinds: [7] })
      return {
        ask: ({ pubkey, parent, id, relays }) => [
          profile({ kind: 0, pubkey }),
          note({ id: parent, relays }),
          reactions({ value: id }),
        ],
        eventsIn: (event) => [event],
        close() {},
      }
    }
  },
}

async function fill(makeClient, cards) {
  const [start, cpuAtStart] = [performance.now(), process.cpuUsage()]
  const { ask, eventsIn, close } = makeClient()
  const shown = new Set()
  let filledMs = 0
  const show = (value) => {
    const before = shown.size
    for (const { id } of eventsIn(value)) shown.add(id)
    if (shown.size > before) filledMs = performance.now() - start
  }
  await Promise.all(cards.flatMap(ask).map((lookup) => lookup.forEach(show)))
  const endedMs = performance.now() - start
  const { user, system } = process.cpuUsage(cpuAtStart)
  close()
  const missed = cards.reduce((sum, { events }) => sum + events, 0) - shown.size
  return { ...wire, filledMs, endedMs, cpuMs: (user + system) / 1000, missed }
}

const [job] = await once(process, 'message')
const makeClient = await contenders[job.contender](job)
const results = []
for (const [from, to] of job.slices ?? [[0]]) results.push(await fill(makeClient, job.cards.slice(from, to)))
process.send(results, () => process.exit())
