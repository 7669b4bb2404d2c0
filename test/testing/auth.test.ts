import { describe, expect, it } from 'vitest'
import { type AuthBehaviour, type Behaviour, signedEvents, testAuthor, unsignedEvents } from '../../src/testing'
import { authEvent, brief, connected } from './client'

const events = unsignedEvents(2, { kind: (i) => (i === 0 ? 4 : 1) })
const protects = { kinds: [4] }
const CHALLENGE = 'AUTH challenge-1'
const REFUSED = 'CLOSED auth-required: authenticate first'
const FINISH = 'EOSE ["finish"]'
const OPEN = [0, 'EOSE ["more"]']

describe('NIP-42', () => {
  it.each<[AuthBehaviour, unknown[], unknown[]]>([
    [{}, [CHALLENGE], [REFUSED]],
    [{ challenge: 'before-closed' }, [], [CHALLENGE, REFUSED]],
    [{ challenge: 'after-closed', refusal: 'restricted: who?' }, [], ['CLOSED restricted: who?', CHALLENGE]],
    [{ protects, unauthenticated: 'hint', challenge: 'before-closed' }, [], [CHALLENGE, 1, 'EOSE ["auth","finish"]']],
    [{ protects, unauthenticated: 'hide' }, [CHALLENGE], [1, FINISH]],
    [{ protects, unauthenticated: 'hide-after-limit' }, [CHALLENGE], ['EOSE ["more"]']],
    [{ unauthenticated: 'serve' }, [CHALLENGE], OPEN],
  ])('%j, before and after AUTH', async (auth, onConnect, before) => {
    const { relay, client } = await connected({ events, auth, cap: 1 })
    expect([brief(await client.drain()), await client.req({})]).toEqual([onConnect, before])
    const event = await authEvent(relay.url, 'challenge-1')
    expect(await client.ask('AUTH', event)).toEqual([['OK', event.id, true, '']])
    expect([await client.req({}), relay.auths]).toEqual([OPEN, 1])
  })

  it.each<[AuthBehaviour, unknown[], unknown[]]>([
    [{ reply: 'no-ok' }, [], OPEN],
    [{ reply: 'ignore' }, [], [REFUSED]],
    [{ reply: { refuse: 'blocked: no' } }, ['blocked: no'], [REFUSED]],
    [{ challenge: 'never' }, ['invalid: wrong challenge'], [REFUSED]],
    [{ allow: [testAuthor(1).pubkey] }, [''], ['CLOSED restricted: this key has no access']],
  ])('%j, given an AUTH', async (auth, reasons, after) => {
    const { relay, client } = await connected({ events, auth, cap: 1 })
    await client.drain()
    const replies = await client.ask('AUTH', await authEvent(relay.url, 'challenge-1'))
    expect([replies.map((reply) => reply[3]), await client.req({})]).toEqual([reasons, after])
  })

  it('refuses a stale challenge, another relay and a bad signature', async () => {
    const { relay, client } = await connected({ auth: {} })
    relay.challenge('new')
    await client.drain()
    client.send('AUTH', await authEvent(relay.url, 'challenge-1'))
    client.send('AUTH', await authEvent('wss://other.test/', 'new'))
    client.send('AUTH', { ...(await authEvent(relay.url, 'new')), content: 'changed' })
    const reasons = (await client.drain()).map((reply) => reply[3])
    expect(reasons).toEqual(['invalid: wrong challenge', 'invalid: wrong relay', 'invalid: bad signature'])
  })

  it('serves what is not protected, and pushes nothing that is', async () => {
    const { relay, client } = await connected({ auth: { protects, challenge: 'never' } })
    expect(await client.req({})).toEqual([FINISH])
    relay.publish(...events)
    expect(brief(await client.drain())).toEqual([1])
    expect([await client.req({ kinds: [1] }), await client.req({})]).toEqual([[1, FINISH], [REFUSED]])
  })
})

describe('EVENT', () => {
  it.each<[Behaviour['writes'], unknown[], number]>([
    ['accept', [true, '', true, 'duplicate: already stored'], 1],
    ['no-ok', [], 1],
    ['verify', [false, 'invalid: bad signature', false, 'invalid: bad signature'], 0],
    [{ refuse: 'pow: 9' }, [false, 'pow: 9', false, 'pow: 9'], 0],
  ])('with writes %j, sent twice', async (writes, expected, stored) => {
    const { relay, client } = await connected({ writes })
    client.send('EVENT', events[0])
    const replies = await client.ask('EVENT', events[0])
    expect([replies.flatMap((reply) => reply.slice(2)), relay.events.length]).toEqual([expected, stored])
  })

  it('can need AUTH', async () => {
    const { relay, client } = await connected({ writes: 'auth-required' })
    const [event] = await signedEvents(1)
    expect(await client.ask('EVENT', event)).toEqual([
      ['AUTH', 'challenge-1'],
      ['OK', event?.id, false, 'auth-required: authenticate first'],
    ])
    await client.ask('AUTH', await authEvent(relay.url, 'challenge-1'))
    expect(await client.ask('EVENT', event)).toEqual([['OK', event?.id, true, '']])
  })
})
