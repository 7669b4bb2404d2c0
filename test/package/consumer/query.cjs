const { RelayPool, report } = require('rx-eose')
const server = require('rx-eose/server')
const { signedEvents, TestRelay } = require('rx-eose/testing')
const { lastValueFrom } = require('rxjs')

async function main() {
  const relay = new TestRelay({ events: await signedEvents(120), cap: 50 })
  const pool = new RelayPool()
  const { complete, events } = await lastValueFrom(pool.query([await relay.listen()], { kinds: [1] }).pipe(report()))
  pool.close()
  await relay.close()
  console.log(JSON.stringify({ complete, events, answerReq: typeof server.answerReq }))
}

main()
