import { audit } from 'rx-eose'
import { signedEvents, testAuthor, unsignedEvents } from 'rx-eose/testing'
import { describe, expect, it, vi } from 'vitest'
import { olderWindows } from '../../src/audit/windows'
import { idsOf, NOW, pass, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()

const REPORTS = { kinds: [1984] }
const notes = unsignedEvents(30)
const reports = unsignedEvents(3, { kind: 1984 })

async function run(relayOptions, filters: unknown = REPORTS, options = {}, poolOptions = {}) {
  const context = setUp(relayOptions, poolOptions)
  const { messages } = await watch(context.pool.relays(context.urls).pipe(audit(filters, options))).until()
  expect(messages).toHaveLength(1)
  return { ...context, report: messages[0], first: messages[0].relays[context.url] }
}

describe('absent', () => {
  it.each([
    [{ negentropy: 'answers' }, 'reconciled', 0],
    [{}, 'finish', 6],
    [{ hints: false, negentropy: 'silent' }, 'exhausted', 6],
  ])('with %j rests on %s', async (behaviour, evidence, windows) => {
    const { report, first } = await run({ events: notes, ...behaviour })
    expect(report).toMatchObject({ verdict: 'absent', evidence, events: [] })
    expect(first).toEqual({ verdict: 'absent', evidence, windows, requests: 1 + windows, rejected: 0 })
  })

  it('overall has the weakest evidence, and lists relays in the order given', async () => {
    const { report, urls } = await run([{ hints: false, latencyMs: 500 }, { negentropy: 'answers' }])
    expect(report.evidence).toBe('exhausted')
    expect(Object.keys(report.relays)).toEqual(urls)
  })

  it('is not spoilt by a forgery, which is counted', async () => {
    const [real] = await signedEvents(1, { kind: 1984 })
    const { first } = await run({ events: [{ ...real, content: 'x' }] }, REPORTS, {}, { verify: true })
    expect(first).toMatchObject({ verdict: 'absent', rejected: 1 })
  })

  it('names the identity, or says that a sign-in was on offer', async () => {
    const signer = testAuthor(7)
    expect((await run({ auth: {} }, REPORTS, {}, { signer })).first).toMatchObject({
      verdict: 'absent',
      authenticatedAs: signer.pubkey,
    })
    const hiding = { events: reports, auth: { protects: REPORTS, unauthenticated: 'hide' } }
    expect((await run(hiding, REPORTS, {}, { signer })).first).toMatchObject({ verdict: 'absent', signInOffered: true })
    expect((await run(hiding, REPORTS, {}, { signer, auth: 'eager' })).first.verdict).toBe('found')
  })
})

describe('found', () => {
  it('on one relay outweighs the others, and gives each event once', async () => {
    const { report, first } = await run([{ events: reports }, { events: reports }, {}, { connect: 'down' }])
    expect(report).toMatchObject({ verdict: 'found', events: reports })
    expect(report.evidence).toBeUndefined()
    expect(first).toMatchObject({ ids: idsOf(reports), evidence: 'finish' })
    expect(first.contradicted).toBeUndefined()
  })

  it('whatever the limit', async () => {
    expect((await run({ events: reports }, { ...REPORTS, limit: 0 })).report.verdict).toBe('found')
  })

  it('stops at maxEvents, and then does not claim to have all', async () => {
    const { first } = await run({ events: notes }, {}, { maxEvents: 5 })
    expect(first.ids).toHaveLength(5)
    expect(first.evidence).toBeUndefined()
  })

  it.each(['answers', 'notice'])('behind hidden events and a false finish (NIP-77: %s)', async (negentropy) => {
    const hidden = unsignedEvents(150, { kind: 1984, newest: NOW - 10 })
    const hiddenAfterLimit = ({ created_at }) => created_at > T
    const behaviour = { cap: 100, hiddenAfterLimit, hints: { always: ['finish'] }, negentropy }
    const { report, first } = await run({ events: [...hidden, ...reports], ...behaviour })
    expect(report.events).toEqual(reports)
    expect(first).toMatchObject({ verdict: 'found', contradicted: true })
  })

  it('records a finish that the next page contradicts', async () => {
    const { first } = await run({ events: unsignedEvents(250), cap: 100, hints: 'finish-when-short' }, { kinds: [1] })
    expect(first.ids).toHaveLength(250)
    expect(first.contradicted).toBe(true)
  })
})

describe('unknown', () => {
  it.each([
    ['refused', { faults: [{ on: 'every', do: 'closed', reason: 'blocked: no' }] }],
    ['refused', { faults: [{ on: 'every', do: 'eose-then-closed', reason: 'blocked: no' }] }],
    ['refused', { faults: [{ on: 'every', do: 'notice-then-empty-eose', text: 'error: unknown column' }] }],
    ['refused', { faults: [{ on: { from: 2 }, do: 'closed', reason: 'blocked: no' }] }],
    ['timeout', { faults: [{ on: 'every', do: 'silence' }] }],
    ['timeout', { faults: [{ on: { from: 3 }, do: 'silence' }] }],
    ['unreachable', { connect: 'down' }],
    ['auth', { auth: {} }],
    ['auth', { events: reports, auth: { protects: REPORTS, unauthenticated: 'hint' }, negentropy: 'answers' }],
    ['refused', { negentropy: 'answers', faults: [{ on: 'every', do: 'closed', reason: 'blocked: no' }] }],
  ])('for %s: %j', async (reason, behaviour) => {
    const { report, first } = await run([behaviour, {}])
    expect(first).toMatchObject({ verdict: 'unknown', reason })
    expect(first.gaps).not.toEqual([])
    expect(report.verdict).toBe('unknown')
  })

  it('without relays', async () => {
    expect((await run([])).report).toEqual({ verdict: 'unknown', events: [], relays: {} })
  })

  it.each([0, 50, 600])('when aborted after %i ms', async (ms) => {
    const abort = new AbortController()
    if (ms === 0) abort.abort()
    else setTimeout(() => abort.abort(), ms)
    const { first } = await run({ negentropy: 'silent' }, REPORTS, { signal: abort.signal })
    expect(first).toMatchObject({ verdict: 'unknown', reason: 'aborted' })
  })

  it('when the pool is closed midway', async () => {
    const { pool, urls } = setUp({ negentropy: 'silent' })
    const seen = watch(pool.relays(urls).pipe(audit(REPORTS)))
    await pass(500)
    pool.close()
    expect((await seen.until()).messages[0].verdict).toBe('unknown')
  })
})

it('lets go of the relay when unsubscribed', async () => {
  const { pool, urls, relay } = setUp({ faults: [{ on: 'every', do: 'silence' }] })
  const seen = watch(pool.relays(urls).pipe(audit(REPORTS)))
  await pass(100)
  seen.stop()
  await pass(5000)
  expect([relay.sockets, vi.getTimerCount()]).toEqual([0, 0])
})

it.each([
  [{ '#title': ['x'] }, /one letter/],
  [[], /is empty/],
  [{ kind: 1 }, /kinds/],
])('refuses %j, which nothing would match', async (filters, message) => {
  await expect(run({}, filters)).rejects.toThrow(message)
})

it('keeps its windows inside the range', () => {
  expect(olderWindows({ since: T, until: T + 80 }, NOW).map(({ until }) => until - T)).toEqual([40, 10])
  expect(olderWindows({ since: T, until: T }, NOW)).toEqual([])
  expect(olderWindows({ since: NOW + 10 }, NOW)).toEqual([])
})
