// How the CPU time of a query grows with its filters and relays. The first two turns are a warm-up.
import { RelayPool } from 'rx-eose'

const growth = {
  'filters, with checkpoints': { size: 100, job: (n) => ({ filters: n, options: { checkpoints: true } }) },
  'filters, with limit: 1': { size: 100, job: (n) => ({ filters: n, limit: 1 }) },
  'relays, with checkpoints': { size: 30, job: (n) => ({ relays: n, options: { checkpoints: true } }) },
}

const hex = (number) => number.toString(16).padStart(64, '0')

/** A relay that costs next to nothing, so that the time is the client's: each author has three notes, and no hints. */
class InstantRelay extends EventTarget {
  constructor() {
    super()
    setImmediate(() => this.dispatchEvent(new Event('open')))
  }

  send(text) {
    const [verb, id, filter] = JSON.parse(text)
    if (verb !== 'REQ') return
    const [pubkey] = filter.authors
    const notes = [3, 2, 1]
      .map((n) => ({ id: n + pubkey.slice(1), pubkey, created_at: 1_700_000_000 + n, kind: 1, tags: [], content: '' }))
      .filter(({ created_at }) => created_at <= (filter.until ?? Infinity))
    for (const message of [...notes.map((note) => ['EVENT', id, { ...note, sig: pubkey + pubkey }]), ['EOSE', id]]) {
      setImmediate(() => this.dispatchEvent(Object.assign(new Event('message'), { data: JSON.stringify(message) })))
    }
  }

  close() {}
}

async function cpuMs({ filters = 1, relays = 1, limit, options }) {
  const pool = new RelayPool({ verify: false, WebSocket: InstantRelay, fetch: async () => ({ ok: false }) })
  const urls = Array.from({ length: relays }, (_, n) => `wss://relay-${n}.test`)
  const wanted = Array.from({ length: filters }, (_, n) => ({ authors: [hex(n)], limit }))
  const start = process.cpuUsage()
  let events
  await pool.query(urls, wanted, options).forEach(({ report }) => {
    events = report?.events ?? events
  })
  const { user, system } = process.cpuUsage(start)
  pool.close()
  if (events !== filters * (limit ?? 3)) throw new Error(`${events} events were delivered`)
  return (user + system) / 1000
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

for (const [name, { size, job }] of Object.entries(growth)) {
  const turns = []
  for (let turn = 0; turn < 7; turn++) {
    // Ten small queries are timed together, so that both sides meet as many garbage collections.
    let small = 0
    for (let each = 0; each < 10; each++) small += (await cpuMs(job(size))) / 10
    turns.push({ small, large: await cpuMs(job(size * 10)) })
  }
  const warm = turns.slice(2)
  const [small, large] = ['small', 'large'].map((field) => median(warm.map((turn) => turn[field])).toFixed(0))
  const ratio = median(warm.map((turn) => turn.large / turn.small)).toFixed(1)
  console.log(`  ${size} and ${size * 10} ${name}: ${small} and ${large} ms, ${ratio}x`)
}
