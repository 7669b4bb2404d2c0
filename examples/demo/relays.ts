import { signedEvents, TestRelay } from 'rx-eose/testing'

/** Three relays on loopback, by a description of each. They hold overlapping parts of one history. */
export async function startRelays(): Promise<Map<string, TestRelay>> {
  // Seven to a second, so that pages end in the middle of a second.
  const notes = await signedEvents(1200, { perSecond: 7, author: (index) => index % 5 })
  const relays = new Map([
    ['sends hints', new TestRelay({ events: notes.slice(0, 900), cap: 200, latencyMs: 60 })],
    ['hidden cap, ties', new TestRelay({ events: notes.slice(550), cap: 100, hints: false, latencyMs: 40 })],
    ['refuses', new TestRelay({ faults: [{ on: 'every', do: 'closed', reason: 'blocked: members only' }] })],
  ])
  await Promise.all([...relays.values()].map((relay) => relay.listen()))
  return relays
}
