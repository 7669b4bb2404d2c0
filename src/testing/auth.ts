import { verifyEvent } from 'nostr-tools/pure'
import type { NostrEvent } from '../protocol/event'
import type { Filter, Matcher } from '../protocol/filter'
import type { AuthBehaviour, Behaviour } from './behaviour'
import { selects } from './matching'
import type { Hidden } from './page'

const AUTH_KIND = 22242
const MAX_CLOCK_SKEW_SECONDS = 600

/** The checks of NIP-42. Returns the reason for refusing an AUTH event, if there is one. */
export function faultInAuth(event: NostrEvent, challenge: string | undefined, url: string): string | undefined {
  const tag = (name: string): string | undefined => event.tags.find(([first]) => first === name)?.[1]
  const relay = tag('relay') ?? ''
  if (event.kind !== AUTH_KIND) return `invalid: kind must be ${AUTH_KIND}`
  if (Math.abs(event.created_at - Date.now() / 1000) > MAX_CLOCK_SKEW_SECONDS) return 'invalid: created_at is not now'
  if (challenge === undefined || tag('challenge') !== challenge) return 'invalid: wrong challenge'
  if (!URL.canParse(relay) || new URL(relay).host !== new URL(url).host) return 'invalid: wrong relay'
  return verifyEvent({ ...event }) ? undefined : 'invalid: bad signature'
}

/** The test for events that a client with these identities may not have, or `undefined` if it may have all. */
export function lockedFor(auth: AuthBehaviour | undefined, pubkeys: readonly string[]): Matcher | undefined {
  if (!auth || auth.unauthenticated === 'serve') return undefined
  if (pubkeys.some((pubkey) => auth.allow?.includes(pubkey) ?? true)) return undefined
  return selects(auth.protects ?? {})
}

/** All that is kept from a client with these identities. */
export function hiddenFrom(behaviour: Behaviour, pubkeys: readonly string[]): Hidden {
  const { auth, hiddenAfterLimit, privateKinds, visibility } = behaviour
  const before: Matcher[] = []
  const after: Matcher[] = [selects(hiddenAfterLimit)]
  const locked = lockedFor(auth, pubkeys)
  const listFor = (isAfterLimit = false): Matcher[] => (isAfterLimit ? after : before)
  if (locked) listFor(auth?.unauthenticated === 'hide-after-limit').push(locked)
  if (visibility) listFor(visibility.afterLimit).push((event) => !visibility.allows(event, pubkeys))
  if (privateKinds) after.push((event) => privateKinds.includes(event.kind) && !isPartyTo(event, pubkeys))
  return { before: anyOf(before), after: anyOf(after) }
}

function anyOf(tests: readonly Matcher[]): Matcher {
  return (event) => tests.some((test) => test(event))
}

function isPartyTo({ pubkey, tags }: NostrEvent, pubkeys: readonly string[]): boolean {
  return pubkeys.includes(pubkey) || tags.some(([name, value = '']) => name === 'p' && pubkeys.includes(value))
}

/** Whether a filter asks for private kinds and for nothing else. */
export function isAllPrivate({ kinds = [] }: Filter, { privateKinds = [] }: Behaviour): boolean {
  return kinds.length > 0 && kinds.every((kind) => privateKinds.includes(kind))
}

/** The reason given to a client that lacks access. NIP-42: `restricted` once it has authenticated. */
export function refusalFor(auth: AuthBehaviour | undefined, pubkeys: readonly string[]): string {
  if (pubkeys.length > 0) return 'restricted: this key has no access'
  return auth?.refusal ?? 'auth-required: authenticate first'
}
