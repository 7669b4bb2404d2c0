import { finalizeEvent, getEventHash, getPublicKey } from 'nostr-tools/pure'
import type { EventTemplate, NostrEvent } from '../protocol/event'

/** An identity for tests. It has the NIP-07 shape, so it can be a pool's `signer`. */
export interface TestAuthor {
  readonly pubkey: string
  /** Anyone can work this out. Never use it outside tests. */
  readonly secretKey: Uint8Array
  getPublicKey(): Promise<string>
  signEvent(template: EventTemplate): Promise<NostrEvent>
}

type PerEvent<Value> = Value | ((index: number) => Value)

/** The shape of a history. Index 0 is its newest event. The same options always give the same events. */
export interface HistoryOptions {
  /** The `created_at` of the first event. Default 1,700,000,000. */
  readonly newest?: number
  /** Seconds from one timestamp to the next older one. Default 1; with 0, all events share a second. */
  readonly step?: number
  /** How many events share each timestamp. Default 1. */
  readonly perSecond?: number
  /** Default 1. */
  readonly kind?: PerEvent<number>
  /** A number for `testAuthor`. Default 0. */
  readonly author?: PerEvent<number>
  /** Default none. */
  readonly tags?: PerEvent<string[][]>
  /** Default `event <index>`. A string gets the index appended, which keeps ids apart. */
  readonly content?: PerEvent<string>
}

/** Has the form of a signature and is valid for nothing. */
export const NO_SIGNATURE = '0'.repeat(128)

/** nostr-wasm has a fixed heap, which events of a megabyte or so overflow. */
const MAX_WASM_CHARACTERS = 200_000

/** The author with this number, which is the same in every run. */
export function testAuthor(number = 0): TestAuthor {
  const secretKey = secretKeyOf(number)
  const pubkey = getPublicKey(secretKey)
  return { pubkey, secretKey, getPublicKey: async () => pubkey, signEvent: async (event) => sign(event, secretKey) }
}

/** A history with true ids and no valid signatures, for clients that do not verify. */
export function unsignedEvents(count: number, options: HistoryOptions = {}): NostrEvent[] {
  const pubkeys = new Map<number, string>()
  return history(count, options, (event, author) => {
    event.pubkey = pubkeys.get(author) ?? testAuthor(author).pubkey
    pubkeys.set(author, event.pubkey)
    event.id = getEventHash(event)
  })
}

/** A signed history. Its ids are those that `unsignedEvents` gives for the same options. */
export async function signedEvents(count: number, options: HistoryOptions = {}): Promise<NostrEvent[]> {
  const wasm = await (await import('nostr-wasm')).initNostrWasm()
  const fixedEntropy = new Uint8Array(32)
  return history(count, options, (event, author) => {
    if (JSON.stringify(event).length > MAX_WASM_CHARACTERS) Object.assign(event, sign(event, secretKeyOf(author)))
    else wasm.finalizeEvent(event, secretKeyOf(author), fixedEntropy)
  })
}

function history(
  count: number,
  { newest = 1_700_000_000, step = 1, perSecond = 1, kind = 1, author = 0, tags, content = 'event' }: HistoryOptions,
  complete: (event: NostrEvent, author: number) => void,
): NostrEvent[] {
  return Array.from({ length: count }, (_, index) => {
    const event: NostrEvent = {
      id: '',
      pubkey: '',
      created_at: newest - Math.floor(index / perSecond) * step,
      kind: typeof kind === 'function' ? kind(index) : kind,
      tags: (typeof tags === 'function' ? tags(index) : (tags ?? [])).map((tag) => [...tag]),
      content: typeof content === 'function' ? content(index) : `${content} ${index}`,
      sig: NO_SIGNATURE,
    }
    complete(event, typeof author === 'function' ? author(index) : author)
    return event
  })
}

function secretKeyOf(number: number): Uint8Array {
  if (number >>> 0 !== number) throw new RangeError(`author must be an integer from 0 to 2^32 - 1, got ${number}`)
  const key = new Uint8Array(32).fill(1)
  new DataView(key.buffer).setUint32(28, number)
  return key
}

function sign({ created_at, kind, tags, content }: EventTemplate, secretKey: Uint8Array): NostrEvent {
  // Copying the fields sheds nostr-tools' "already verified" mark, which would survive tampering by a test.
  const { id, pubkey, sig } = finalizeEvent({ created_at, kind, tags, content }, secretKey)
  return { id, pubkey, created_at, kind, tags, content, sig }
}
