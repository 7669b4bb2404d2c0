// A feed that is read 1,000 times, an hour apart, while its follows come and go and one run in ten finds the relay down.
import { RelayPool } from 'rx-eose'
import { memoryStore } from 'rx-eose/store'
import { inMemory, TestRelay } from 'rx-eose/testing'
import { mockEvents } from './scenarios.mjs'

const hex = (number) => number.toString(16).padStart(64, '0')
const REFUSAL = [{ on: 'every', do: 'closed', reason: 'blocked: not now' }]
let now = 1_700_000_000
Date.now = () => now * 1000

const relay = new TestRelay({ events: mockEvents(2000, { authors: 500 }), hints: false })
const pool = new RelayPool({ ...inMemory([relay]), verify: () => true })
const store = memoryStore()
let follows = Array.from({ length: 300 }, (_, author) => hex(author))
let most = 0
for (let run = 1; run <= 1000; run++) {
  now += 3600
  relay.publish(...mockEvents(2, { authors: 2, first: 10_000 + run * 2, newest: now }))
  relay.configure({ faults: run % 10 === 5 ? REFUSAL : [] })
  if (run % 5 === 0) follows = [...follows, hex(299 + run / 5)]
  if (run % 20 === 0) follows = follows.toSpliced(run % 200, 1)
  const before = relay.requests.length
  await pool.query([relay.url], { kinds: [1], authors: follows }, { store }).forEach(() => {})
  const { claims } = await store.claims({ relay: relay.url, identity: '', shape: 'authors,kinds' })
  if (claims.length === 0) throw new Error(`nothing is claimed after run ${run}`)
  most = Math.max(most, claims.length)
  if (run % 250 === 1) console.log(`  run ${run}: ${claims.length} claims, ${relay.requests.length - before} REQs`)
}
console.log(`  at most ${most} claims`)
pool.close()
