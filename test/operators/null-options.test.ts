import { audit, iterate, outbox, timeline } from 'rx-eose'
import { signedEvents } from 'rx-eose/testing'
import { from } from 'rxjs'
import { expect, test } from 'vitest'
import { setUp, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const events = await signedEvents(5)
const nulls = (...names: string[]) => Object.fromEntries(names.map((name) => [name, null]))
const last = async (stream) => (await watch(stream).until()).messages.at(-1)
const whole = { report: { complete: true, events: 5 } }

test('a null option of a pool, a query or a timeline gets its default', async () => {
  const { pool, url } = setUp({ events, latencyMs: 50 }, nulls('timeoutMs', 'idleMs', 'heartbeatMs', 'signer'))
  const options = nulls('patienceMs', 'maxEvents', 'maxDurationMs', 'demand', 'resume', 'signal', 'ordered', 'live')
  const view = await last(pool.query([url], {}, options).pipe(timeline(nulls('keep', 'batchMs'))))
  expect(view).toMatchObject({ events, ...whole })
})

test('and so does one of iterate, outbox or audit', async () => {
  const { pool, url } = setUp({ events })
  expect(await last(from(iterate(pool, [url], {}, nulls('prefetch'))))).toMatchObject(whole)
  const routed = outbox(pool, { ...nulls('maxSockets', 'allowPrivate'), fallback: [url] })
  expect(await last(routed.query([url], { authors: [events[0].pubkey] }))).toMatchObject({ report: { events: 5 } })
  expect(await last(pool.relays([url]).pipe(audit({}, nulls('maxEvents'))))).toMatchObject({ verdict: 'found' })
})
