import { describe, expect, test } from 'vitest'
import { query, T, useVirtualTime } from '../support/harness'

useVirtualTime()

const CAP = 50
const LATENCY_MS = 100
const steps = {
  even: () => 60,
  random: () => Math.round(-Math.log(Math.random()) * 60),
  bursty: (index) => (index % 700 === 699 ? 3e6 : 1 + (index % 3)),
}

function history(count, step) {
  let time = T
  return Array.from({ length: count }, (_, index) => {
    time -= step(index)
    return {
      id: index.toString(16).padStart(64, '0'),
      pubkey: '1'.repeat(64),
      created_at: time,
      kind: 1,
      tags: [],
      content: '',
      sig: '0'.repeat(128),
    }
  })
}

describe.each(Object.keys(steps))('a history that is %s', (shape) => {
  // A limit makes a query page one span at a time, which is the yardstick. All times here are virtual.
  const bothWays = async (count, hints) => {
    const relay = { events: history(count, steps[shape]), cap: CAP, hints, latencyMs: LATENCY_MS }
    const [parallel, serial] = [await query(relay, {}), await query(relay, { limit: count + 1 })]
    expect(parallel.report).toMatchObject({ complete: true, events: count, evidence: hints ? 'finish' : 'exhausted' })
    return { parallel, serial, requests: [parallel, serial].map(({ relay }) => relay.requests.length) }
  }

  test.each([true, false])('takes far fewer round trips, for at most 25%% more REQs (hints: %s)', async (hints) => {
    const { parallel, serial, requests } = await bothWays(4000, hints)
    expect(parallel.elapsedMs).toBeLessThan(serial.elapsedMs / 2.5)
    expect(requests[0]).toBeLessThanOrEqual(requests[1] * 1.25)
    expect(parallel.relay.peakSubscriptions).toBeLessThanOrEqual(6)
  })

  test.each([10, 60, 140])('of %i events costs no extra REQ', async (count) => {
    const { requests } = await bothWays(count, false)
    expect(requests[0]).toBe(requests[1])
  })
})

test('has six pages in flight and no more, on a relay with room for a hundred', async () => {
  const events = history(600, steps.even)
  const filters = Array.from({ length: 20 }, (_, index) => ({ until: T - index * 1800, since: T - (index + 1) * 1800 }))
  const info = { limitation: { max_subscriptions: 100 } }
  const { report, relay } = await query({ events, cap: 20, latencyMs: LATENCY_MS, info }, filters)
  expect([report.complete, report.events, relay.peakSubscriptions]).toEqual([true, 600, 6])
})
