import { RelayPool, report } from 'rx-eose'
import * as server from 'rx-eose/server'
import { signedEvents, TestRelay } from 'rx-eose/testing'
import { lastValueFrom } from 'rxjs'

const relay = new TestRelay({ events: await signedEvents(120), cap: 50 })
const pool = new RelayPool()
const { complete, events } = await lastValueFrom(pool.query([await relay.listen()], { kinds: [1] }).pipe(report()))
pool.close()
await relay.close()
console.log(JSON.stringify({ complete, events, answerReq: typeof server.answerReq }))
