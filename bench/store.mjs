// npm run bench:store [-- sqlite | scale [EVENTS] | indexeddb [EVENTS]]
import { besideNostrIdb } from './store-indexeddb.mjs'
import { scale, throughput } from './store-sqlite.mjs'

const [only, count] = process.argv.slice(2)
const parts = {
  sqlite: throughput,
  indexeddb: () => besideNostrIdb(Number(count ?? 6000)),
  scale: () => scale(Number(count ?? 1_000_000)),
}
if (only && !Object.hasOwn(parts, only)) throw new Error(`${only} is no part: use ${Object.keys(parts).join(', ')}`)
for (const [name, run] of Object.entries(parts)) if (!only || only === name) await run()
