import { createRequire } from 'node:module'

const load = process.argv[2] === 'require' ? createRequire(import.meta.url) : (name) => import(name)
const { RelayPool } = await load('rx-eose')
const { lookup } = await load('rx-eose/lookup')
const { memoryStore } = await load('rx-eose/store')
const { signedEvents, TestRelay } = await load('rx-eose/testing')
const { lastValueFrom } = await load('rxjs')

const [profile] = await signedEvents(1, { kind: 0 })
const relay = new TestRelay({ events: [profile] })
const pool = new RelayPool()
const find = lookup(pool, [await relay.listen()], { store: memoryStore() })
const ask = (pubkey) => lastValueFrom(find.latest({ kind: 0, pubkey }))
const answers = [...(await Promise.all([profile.pubkey, profile.id].map(ask))), await ask(profile.pubkey)]
pool.close()
await relay.close()
console.log(JSON.stringify({ verdicts: answers.map(({ verdict }) => verdict), requests: relay.requests.length }))
