import { unsignedEvents } from 'rx-eose/testing'
import { from } from 'rxjs'
import { expect, it } from 'vitest'
import { probe } from '../../src/audit/probe'
import { setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const events = unsignedEvents(1600, { perSecond: 3 })
const tooHigh = { do: 'notice', text: 'Subscription rejected: Limit too high' }
const stating = (max_limit: number) => ({ limitation: { max_limit } })

function hiding(isHidden: (place: number) => boolean) {
  const ids = new Set(events.filter((_, place) => isHidden(place)).map(({ id }) => id))
  return ({ id }) => ids.has(id)
}

async function run(behaviour) {
  const { pool, relay, url } = setUp({ events, ...behaviour })
  const [report] = (await watch(from(probe(pool.relay(url), {}))).until()).messages
  return { report, relay }
}

it.each([
  [{ cap: 300 }, { cap: 300, sendsHints: true, hintsAreTrue: true, until: 'inclusive', completesSecond: false }],
  [{ cap: 50 }, { cap: 50 }],
  [{ cap: 500, info: stating(5000) }, { cap: 500 }],
  [{ cap: 1000, info: stating(200) }, { cap: 1000 }],
  [{ cap: 1000, overCap: { sends: 250 } }, { cap: 1000 }],
  [{ cap: 400, overCap: { sends: 100 } }, { cap: 400 }],
  [{ cap: 1000, overCap: tooHigh, info: stating(1000) }, { cap: 1000 }],
  [
    { cap: 50, overCap: tooHigh, info: stating(50) },
    { cap: 50, until: 'inclusive' },
  ],
  [{ cap: 1000, overCap: tooHigh }, { cap: 'unknown' }],
  [{ cap: 5000 }, { cap: 'unknown', hintsAreTrue: 'unknown' }],
  [{ hiddenAfterLimit: hiding((n) => n < 83) }, { cap: 500 }],
  [{ hiddenAfterLimit: hiding((n) => n < 83), events: events.slice(0, 520) }, { cap: 500 }],
  [{ hiddenAfterLimit: hiding((n) => n < 83), cap: 300 }, { cap: 300 }],
  [{ hiddenAfterLimit: hiding((n) => n < 150) }, { cap: 500, until: 'inclusive' }],
  [{ hiddenAfterLimit: hiding((n) => n === 250) }, { cap: 500 }],
  [{ hiddenAfterLimit: hiding((n) => n % 10 === 4) }, { cap: 500 }],
  [{ hiddenAfterLimit: hiding((n) => n % 10 === 4), cap: 777 }, { cap: 'unknown' }],
  [{ hiddenAfterLimit: hiding((n) => n < 83), events: events.slice(0, 400) }, { cap: 'unknown' }],
  [{ hints: false }, { sendsHints: false, hintsAreTrue: 'unknown' }],
  [{ cap: 100, hints: 'finish-when-short' }, { hintsAreTrue: false }],
  [{ hints: { always: ['more'] } }, { hintsAreTrue: false }],
  [{ exclusiveBounds: 'both' }, { until: 'exclusive', hintsAreTrue: true, completesSecond: false }],
  [{ ignoresFields: ['until'] }, { until: 'ignored' }],
  [{ maxTies: 100 }, { completesSecond: true, hintsAreTrue: true }],
  [{ events: unsignedEvents(10) }, { cap: 'unknown', completesSecond: 'unknown', until: 'inclusive' }],
  [{ events: [] }, { cap: 'unknown', sendsHints: true, hintsAreTrue: 'unknown', until: 'unknown' }],
  [{ negentropy: 'answers' }, { nip77: true }],
  [{ negentropy: 'notice' }, { nip77: false }],
  [{ negentropy: 'silent' }, { nip77: false }],
  [{ negentropy: { error: 'blocked: too big' } }, { nip77: 'unknown' }],
])('tells how relay %# pages', async (behaviour, expected) => {
  const { report, relay } = await run(behaviour)
  expect(Object.fromEntries(Object.keys(expected).map((name) => [name, report[name].value]))).toEqual(expected)
  expect(report.requests).toBeLessThanOrEqual(15)
  expect(relay.received.filter(([verb]) => !/^(REQ|CLOSE|NEG-\w+)$/.test(verb))).toEqual([])
})

it('notices a NIP-77 set that stops at the cap', async () => {
  expect((await run({ cap: 300, negentropy: 'capped' })).report.nip77.detail).toContain('stopped at 300')
})

it.each([{ connect: 'down' }, { auth: {} }])('finds nothing out from %j, and says why', async (behaviour) => {
  const { report } = await run(behaviour)
  expect(report).toMatchObject({ error: expect.stringMatching(/./), sendsHints: { value: 'unknown' } })
})
