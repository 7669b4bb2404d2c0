import { type Behaviour, TestRelay } from 'rx-eose/testing'
import { notes } from './notes'

export type DemoRelays = Readonly<Record<'modern' | 'capped' | 'busy', TestRelay>>

const MINUTE = 60

/** Refuses a follow-up page and serves the next, which leaves a gap that a retry can fill. */
function refusesEveryOtherFollowUp(): Behaviour['onReq'] {
  let followUps = 0
  return ({ filters }) =>
    filters[0]?.until !== undefined && ++followUps % 2 === 1
      ? { do: 'closed', reason: 'blocked: older notes are offline just now' }
      : undefined
}

/** Three relays on loopback, each with its own way of ending a query. */
export async function startRelays(): Promise<DemoRelays> {
  const now = Math.floor(Date.now() / 1000)
  const steady = await notes(150, { first: 0, newest: now - 2 * MINUTE, step: 19 * MINUTE })
  const tied = await notes(90, { first: 3, newest: now - 45 * MINUTE, step: 130 * MINUTE, perSecond: 3 })
  const recent = await notes(36, { first: 6, newest: now - 12 * MINUTE, step: 11 * MINUTE })
  const forged = (await notes(1, { first: 0, newest: now - 5 * MINUTE })).map((note) => ({
    ...note,
    content: 'This note was changed after it was signed.',
  }))
  const relays: DemoRelays = {
    modern: new TestRelay({ info: { name: 'Sends hints' }, events: [...steady, ...forged], cap: 40, latencyMs: 120 }),
    capped: new TestRelay({
      info: { name: 'Hidden cap' },
      events: [...tied, ...steady.slice(100)],
      cap: 25,
      hints: false,
      latencyMs: 200,
    }),
    busy: new TestRelay({
      info: { name: 'Refuses at times' },
      events: recent,
      cap: 20,
      latencyMs: 80,
      onReq: refusesEveryOtherFollowUp(),
    }),
  }
  await Promise.all(Object.values(relays).map((relay) => relay.listen()))
  return relays
}
