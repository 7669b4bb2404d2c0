import { mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Database from 'libsql'
import { sqliteStore } from 'rx-eose/store'
import { hex, inBatches, median, note, RELAYS, readInPages, timed, times } from './store-events.mjs'

async function withStore(work) {
  const folder = mkdtempSync(join(tmpdir(), 'rx-eose-bench-'))
  const file = join(folder, 'store.db')
  const db = new Database(file)
  try {
    return await work(sqliteStore(db), db, file)
  } finally {
    db.close()
    rmSync(folder, { recursive: true })
  }
}

/** The time on the clock, and on the CPU, which leaves out the disk and other processes. */
async function cost(work) {
  const start = process.cpuUsage()
  const ms = await timed(work)
  const { user, system } = process.cpuUsage(start)
  return `${Math.round(ms)} (${Math.round((user + system) / 1000)} CPU)`
}

/** 12,000 events of 500 authors, from each of three relays. */
export async function throughput() {
  const events = times(12_000, (index) => note(index))
  const filter = { kinds: [1], authors: times(500, hex) }
  const texts = inBatches(events, 2000).map((page) => JSON.stringify(page))
  const rows = {}
  for (const [size, pragmas] of [
    [2000, ''],
    [256, ''],
    [256, 'PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL'],
  ]) {
    rows[`batches of ${size}${pragmas && ', WAL'}`] = await withStore(async (store, db) => {
      db.exec(pragmas)
      const write = await cost(async () => {
        for (const batch of inBatches(events, size)) {
          for (const relay of RELAYS) await store.write([{ relay, identity: '', events: batch }], [])
        }
      })
      const read = await cost(async () => {
        for (const relay of RELAYS) await readInPages(store, filter, relay, events.length)
      })
      const parse = await cost(() => RELAYS.map(() => texts.map((text) => JSON.parse(text).length)))
      return { 'write, ms': write, 'read, ms': read, 'JSON.parse alone, ms': parse }
    })
  }
  console.table(rows)
}

/** Of 2,500 authors, 2,000 write all the time. The others have 1,000 notes in all, however many the store holds. */
function newestOf(count) {
  return withStore(async (store, db, file) => {
    db.exec('PRAGMA cache_size = -500000; PRAGMA synchronous = OFF')
    const step = count / 1000
    const make = (index) =>
      index % step === 7 ? note(index, 2000 + (Math.floor(index / step) % 500), 'rare') : note(index, index % 2000)
    for (let start = 0; start < count; start += 10_000) {
      await store.write([{ relay: RELAYS[0], identity: '', events: times(10_000, (index) => make(start + index)) }], [])
    }
    console.log(`${count} events take ${Math.round(statSync(file).size / 1e6)} MB`)
    // Back to the default, so that the large store does not fit.
    db.exec('PRAGMA cache_size = -2000; PRAGMA shrink_memory')
    const [busy, sparse] = [times(500, (index) => hex(index * 4)), times(500, (index) => hex(2000 + index))]
    const filters = {
      '500 authors': { authors: busy },
      '500 authors, kind 1': { authors: busy, kinds: [1] },
      '500 sparse authors': { authors: sparse },
      '500 sparse authors, kind 1': { authors: sparse, kinds: [1] },
      'a common tag': { '#t': ['topic3'] },
      'a rare tag, kind 1': { '#t': ['rare'], kinds: [1] },
    }
    const results = {}
    for (const [name, filter] of Object.entries(filters)) {
      const runs = []
      const read = async () => {
        const { events } = await store.read({ filter: { ...filter, limit: 20 }, relay: RELAYS[0] })
        if (events.length !== 20) throw new Error(`${name}: read ${events.length} of 20`)
      }
      while (runs.length < 41) runs.push(await timed(read))
      results[name] = median(runs)
    }
    return results
  })
}

export async function scale(count) {
  const [small, large] = [await newestOf(10_000), await newestOf(count)]
  const round = (value) => Number(value.toFixed(2))
  const rowOf = (name) => ({
    'newest 20': name,
    'of 10000, ms': round(small[name]),
    [`of ${count}, ms`]: round(large[name]),
    ratio: round(large[name] / small[name]),
  })
  console.table(Object.keys(small).map(rowOf))
}
