// Serves one scenario on loopback, with no hints, as most relays do. It answers any message with its count of REQs.
import { TestRelay } from 'rx-eose/testing'
import { scenarios } from './scenarios.mjs'

const relays = (await scenarios[process.argv[2]].relays()).map((options) => new TestRelay({ hints: false, ...options }))
process.on('message', () => process.send(relays.reduce((sum, { requests }) => sum + requests.length, 0)))
process.on('disconnect', () => process.exit())
process.send(await Promise.all(relays.map((relay) => relay.listen())))
