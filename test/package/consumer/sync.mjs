import { createRequire } from 'node:module'

const load = process.argv[2] === 'require' ? createRequire(import.meta.url) : (name) => import(name)
const { RelayPool } = await load('rx-eose')
const { memoryStore } = await load('rx-eose/store')
const { sync } = await load('rx-eose/sync')
const { inMemory, signedEvents, TestRelay } = await load('rx-eose/testing')
const { lastValueFrom } = await load('rxjs')

const events = await signedEvents(60)
const relay = new TestRelay({ events: events.slice(5), negentropy: 'answers' })
const store = memoryStore()
await store.write([{ identity: '', events: events.slice(0, 50) }], [])
const pool = new RelayPool(inMemory([relay]))
const { report } = await lastValueFrom(pool.relays([relay.url]).pipe(sync(store, {}, { direction: 'both' })))
pool.close()
const { state, method, downloaded, uploaded } = report.relays[relay.url]
console.log(JSON.stringify({ state, method, downloaded, uploaded }))
