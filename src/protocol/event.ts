import { isEphemeralKind } from './kinds'

/** A signed event as NIP-01 defines it. Interchangeable with the type of the same name in nostr-tools. */
export interface NostrEvent {
  /** The SHA-256 of the serialised event, in hex. */
  id: string
  /** The author's public key, in hex. */
  pubkey: string
  /** Unix seconds, as the author claims. */
  created_at: number
  /** What sort of event it is, such as 1 for a note. */
  kind: number
  /** Each is a name and then its values. */
  tags: string[][]
  /** Text whose meaning depends on the kind. */
  content: string
  /** The author's Schnorr signature of the id, in hex. */
  sig: string
}

/** What a signer is given to sign. */
export type EventTemplate = Pick<NostrEvent, 'created_at' | 'kind' | 'tags' | 'content'>

/** An event's place in newest-first order. */
export type Position = Pick<NostrEvent, 'created_at' | 'id'>

export const NO_SUCH_ID = '0'.repeat(64)

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

const NOT_HEX = /[^0-9a-f]/

function isText(value: unknown, length: number): boolean {
  return typeof value === 'string' && value.length === length
}

function isTag(tag: unknown): boolean {
  return Array.isArray(tag) && tag.every((item) => typeof item === 'string')
}

/** Checks the form only. Whether the id and the signature are right is the verifier's question. */
export function isEvent(value: unknown): value is NostrEvent {
  return (
    isRecord(value) &&
    isText(value.id, 64) &&
    !NOT_HEX.test(value.id as string) &&
    isText(value.pubkey, 64) &&
    isText(value.sig, 128) &&
    Number.isSafeInteger(value.created_at) &&
    (value.created_at as number) >= 0 &&
    Number.isInteger(value.kind) &&
    typeof value.content === 'string' &&
    Array.isArray(value.tags) &&
    value.tags.every(isTag)
  )
}

export function isEphemeral({ kind }: NostrEvent): boolean {
  return isEphemeralKind(kind)
}

/** About how many bytes of memory an event takes. Every array and string has a header, however empty it is. */
export function sizeOf({ content, tags }: NostrEvent): number {
  let size = 400 + content.length
  for (const tag of tags) {
    size += 56
    for (const item of tag) size += 24 + item.length
  }
  return size
}

/** Each event once, in the place of its first copy. */
export function uniqueById(events: readonly NostrEvent[]): NostrEvent[] {
  return [...new Map(events.map((event) => [event.id, event])).values()]
}

/** NIP-01 order: newest first, and lowest id first within a second. */
export function newestFirst(a: Position, b: Position): number {
  return b.created_at - a.created_at || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0)
}

/** NIP-40: the second from which it has expired. A value that is no time does not count. */
export function expiryOf({ tags }: NostrEvent): number | undefined {
  const value = tags.find((tag) => tag[0] === 'expiration')?.[1] ?? ''
  return /^\d+$/.test(value) && Number.isSafeInteger(Number(value)) ? Number(value) : undefined
}
