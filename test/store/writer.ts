// A process that writes a second at a time, each with its events and a claim: node writer.js DRIVER FILE RELAY SECONDS [DIE_AT]
import { createRequire } from 'node:module'
import { sqliteStore } from '../../src/store/sqlite/sqlite'
import { adding, claimOf, eventAt, KEY, times } from '../../src/testing/store-samples'

const [driver, file, relay, seconds, dieAt] = process.argv.slice(2)
const loaded = createRequire(`${process.cwd()}/`)(driver)
const db = new (loaded.DatabaseSync ?? loaded)(file)
// So small that a transaction reaches the file before it commits.
db.exec('PRAGMA busy_timeout = 20000; PRAGMA cache_size = 2')

let calls = 0
function mortal(call) {
  return (...input) => {
    if (++calls === Number(dieAt)) process.kill(process.pid, 'SIGKILL')
    return call(...input)
  }
}
const store = sqliteStore({
  exec: mortal((text) => db.exec(text)),
  prepare(text) {
    const statement = db.prepare(text)
    return { all: (...input) => statement.all(...input), run: mortal((...input) => statement.run(...input)) }
  },
})

for (let second = 1; second <= Number(seconds); second++) {
  const events = times(40, (index) => eventAt(second, { content: `${index}`.repeat(200), tags: [['t', `${index}`]] }))
  await store.write([{ relay, identity: '', events }], [adding(claimOf(second, second), KEY)])
}
await store.evict(2)
console.log(calls)
