import { testAuthor } from 'rx-eose/testing'
import { describe, expect, test, vi } from 'vitest'
import { expectReleased, hex, notes, range } from '../support/fixtures'
import { expectComplete, expectHonest, pass, query, setUp, T, useVirtualTime, watch } from '../support/harness'

useVirtualTime()
const me = testAuthor(9)
const events = notes(60, { kind: (index) => (index % 3 ? 1 : 4) })
const open = events.filter(({ kind }) => kind === 1)
const hinting = { protects: { kinds: [4] }, unauthenticated: 'hint' }
const relayWith = (auth, more = {}) => ({ events, cap: 25, latencyMs: 20, auth, ...more })
const signerAfter = (ms = 0) => ({
  signEvent: vi.fn(async (template) => {
    if (ms) await new Promise((resolve) => setTimeout(resolve, ms))
    return me.signEvent(template)
  }),
})

describe('ten queries cause one signature', () => {
  test.each([
    {},
    { challenge: 'before-closed' },
    { challenge: 'after-closed' },
    { reply: 'no-ok' },
    { refusal: 'ERROR: auth-required: members' },
    { refusal: 'restricted: members', challenge: 'after-closed' },
    hinting,
    { ...hinting, challenge: 'before-closed', reply: 'no-ok' },
  ])('%j', async (auth) => {
    const signer = signerAfter()
    const { pool, relay, urls } = setUp(relayWith(auth), { signer })
    for (const run of range(10).map(() => watch(pool.query(urls, {})))) {
      expectComplete(await run.until(), events)
      expect(run.status.authenticatedAs).toBe(me.pubkey)
    }
    expect([signer.signEvent.mock.calls.length, relay.auths]).toEqual([1, 1])
    await expectReleased(relay)
  })
})

describe('ends incomplete: auth', () => {
  test.each([
    ['no challenge', { challenge: 'never' }, 0],
    ['a rejected sign-in', { reply: { refuse: 'restricted: no' } }, 1],
    ['an ignored sign-in', { reply: 'ignore' }, 1],
    ['a hint that stays', { ...hinting, allow: [hex(1)] }, 1],
  ])('on %s', async (_, auth, signatures) => {
    const signer = signerAfter()
    const result = await query(relayWith(auth), {}, {}, { signer })
    expectHonest(result, events, 'auth')
    expect(signer.signEvent).toHaveBeenCalledTimes(signatures)
    expect(result.elapsedMs).toBeLessThan(50_000)
  })

  test.each([
    ['refuses', () => Promise.reject(new Error('declined')), /declined/],
    ['throws', () => JSON.parse('{'), /signer refused/],
    ['never answers', () => new Promise(() => {}), /in time/],
    ['returns no event', () => ({}), /no signed event/],
  ])('when the signer %s, which is asked once', async (_, sign, detail) => {
    const signer = { signEvent: vi.fn(sign) }
    const { pool, urls } = setUp(relayWith(hinting), { signer })
    for (const run of range(10).map(() => watch(pool.query(urls, {})))) {
      expectHonest(await run.until(), events, 'auth')
      expect(run.events).toEqual(open)
      expect(run.status.detail).toMatch(detail)
    }
    expect(signer.signEvent).toHaveBeenCalledOnce()
  })

  test('with no signer, after reading what is open', async () => {
    const result = await query(relayWith(hinting, { cap: 500 }), {})
    expectHonest(result, events, 'auth')
    expect(result.events).toEqual(open)
  })
})

test('a reader who is signed in and still restricted is refused', async () => {
  expectHonest(await query(relayWith({ allow: [hex(1)] }), {}, {}, { signer: me }), events, 'refused')
})

test('queries that wait for the signer hold up no other', async () => {
  const { pool, urls } = setUp(relayWith({ protects: { kinds: [4] } }), { signer: signerAfter(30_000) })
  for (const _ of range(10)) watch(pool.query(urls, { kinds: [4] }))
  const run = watch(pool.query(urls, { kinds: [1] }))
  await pass(1000)
  expectComplete(run, open)
})

test('a slow signer is no timeout', async () => {
  const result = await query(relayWith({}), {}, {}, { signer: signerAfter(30_000) })
  expectComplete(result, events)
  expect(result.messages.some(({ status }) => status?.state === 'authenticating')).toBe(true)
})

test.each([
  ['a drop', (relay) => relay.cut()],
  ['a new challenge', (relay) => relay.challenge('newer')],
])('%s while signing leads to a second signature', async (_, disturb) => {
  const signer = signerAfter(2000)
  const { pool, relay, urls } = setUp(relayWith({}), { signer })
  const run = watch(pool.query(urls, {}))
  await pass(1000)
  disturb(relay)
  expectComplete(await run.until(), events)
  expect(signer.signEvent).toHaveBeenCalledTimes(2)
})

test.each([
  ['refuses', {}],
  ['hints', hinting],
])('a reconnect to a relay that %s signs its new challenge', async (_, auth) => {
  const signer = signerAfter()
  const result = await query(relayWith(auth, { faults: [{ on: 3, do: 'cut', afterEvents: 2 }] }), {}, {}, { signer })
  expectComplete(result, events)
  expect(new Set(signer.signEvent.mock.calls.map(([{ tags }]) => tags[1][1])).size).toBe(2)
})

test('pages read before the relay asked are read again', async () => {
  const onReq = ({ number, authenticated }) =>
    number > 1 && authenticated.length === 0 ? { do: 'closed', reason: 'auth-required: enough' } : undefined
  expectComplete(
    await query(relayWith({ ...hinting, unauthenticated: 'hide' }, { onReq }), {}, {}, { signer: me }),
    events,
  )
})

test('a relay that hangs up after each sign-in cannot draw signatures without end', async () => {
  const signer = signerAfter()
  const onReq = ({ authenticated }) => (authenticated.length > 0 ? { do: 'cut' } : undefined)
  const result = await query(relayWith({}, { onReq }), {}, {}, { signer })
  expect(result.status.state).toBe('incomplete')
  expect(signer.signEvent.mock.calls.length).toBeLessThanOrEqual(8)
})

describe.each([
  ['declines', () => Promise.reject(new Error('declined'))],
  ['dismisses the prompt', () => undefined],
  ['leaves the prompt open', () => new Promise(() => {})],
])('a user who %s', (_, sign) => {
  test.each(['asked', 'eager'])('is asked once by a live query with %s, whatever the sockets do', async (auth) => {
    const signer = { signEvent: vi.fn(sign) }
    const { pool, relay, urls } = setUp({ events, latencyMs: 20 }, { signer, auth })
    const run = watch(pool.query(urls, {}, { live: true }))
    await run.until(() => run.report)
    relay.configure({ auth: {} })
    for (const ms of [5000, 5000, 100_000, 700_000, 100_000]) {
      relay.cut()
      await pass(ms)
    }
    expect(signer.signEvent).toHaveBeenCalledOnce()
    expect(run.status).toMatchObject({ state: 'incomplete', reason: 'auth' })
  })

  test.each([2000, 3_600_000])('is asked again by a new query after ten minutes, with idleMs %i', async (idleMs) => {
    const signer = { signEvent: vi.fn(me.signEvent).mockImplementationOnce(sign) }
    const { pool, urls } = setUp(relayWith({}), { signer, idleMs })
    for (const _ of range(2)) {
      expectHonest(await watch(pool.query(urls, {})).until(), events, 'auth')
      await pass(310_000)
    }
    expectComplete(await watch(pool.query(urls, {})).until(), events)
    expect(signer.signEvent).toHaveBeenCalledTimes(2)
  })
})

describe('policy', () => {
  test.each([
    [() => false, /auth function gave false/],
    [() => true, /auth function gave true/],
    [() => undefined, /auth function gave undefined/],
    [async () => 'asked', /auth function gave .*Promise/],
    [() => JSON.parse('{'), /auth function threw: SyntaxError/],
  ])('the function %s allows no sign-in, and is named', async (auth, detail) => {
    const signer = signerAfter()
    const result = await query(relayWith(hinting), {}, {}, { signer, auth })
    expectHonest(result, events, 'auth')
    expect(result.status.detail).toMatch(detail)
    expect(signer.signEvent).not.toHaveBeenCalled()
  })

  test('a challenge alone is no reason to sign', async () => {
    const result = await query(relayWith({ unauthenticated: 'serve' }), { until: T }, {}, { signer: me })
    expectComplete(result, events)
    expect([result.relay.auths, result.status.authenticatedAs]).toEqual([0, undefined])
  })

  test.each([
    ['a table', { 'A.test': 'never' }],
    ['a function', (url) => (url === 'wss://a.test/' ? 'never' : 'asked')],
  ])('%s sets it for each URL', async (_, auth) => {
    const relays = ['wss://a.test', 'wss://b.test'].map((url) => relayWith({}, { url }))
    const result = await query(relays, {}, {}, { signer: me, auth })
    expect(result.relays.map(({ auths }) => auths)).toEqual([0, 1])
    expect(Object.values(result.report.relays)).toMatchObject([{ reason: 'auth' }, { state: 'complete' }])
  })

  test.each([
    ['hides events in silence', { ...hinting, unauthenticated: 'hide' }, 20],
    ['is far away', { ...hinting, unauthenticated: 'hide' }, 800],
    ['never challenges', undefined, 20],
  ])('eager gets everything from a relay that %s', async (_, auth, latencyMs) => {
    expectComplete(await query(relayWith(auth, { latencyMs }), {}, {}, { signer: me, auth: 'eager' }), events)
  })
})

describe('a relay that ends a whole page with auth-required, whoever is signed in', () => {
  const onReq = ({ events: page }) => ({
    do: 'closed',
    afterEvents: page.length,
    reason: 'auth-required: a match is private',
  })

  test.each([
    ['with no signer', {}],
    ['with a signer', { signer: me }],
  ])('still gives its older events %s', async (_, poolOptions) => {
    const relay = relayWith({ unauthenticated: 'serve' }, { events: open, cap: 10, onReq })
    const result = await query(relay, {}, {}, poolOptions)
    expect(result.events).toHaveLength(open.length)
    expectHonest(result, events, 'auth')
  })
})
