// nostr-tools has no subpath for NIP-77. The build narrows this import to that one module.
import { nip77 } from 'nostr-tools'
import type { Position } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { byteLength } from '../protocol/filter-size'
import type { RequestQueue } from './queue'

/** How the relay's set for a filter differs from ours. */
export interface Difference {
  /** Ids in the relay's set and not in ours. */
  readonly missing: readonly string[]
  /** How many of ours are not in the relay's set. */
  readonly unlisted: number
  /** The size of the relay's set. */
  readonly size: number
}

/** A comparison that would list more than this is given up. */
const MAX_MISSING_IDS = 200_000
const MAX_ROUNDS = 2000
const MAX_FIRST_WAIT_MS = 1500
/** In bytes, which hex doubles: the least that nostr-tools takes, and the most that fits in strfry's 128 KiB. */
const FRAME = { min: 4096, max: 60_000 }
/** The longest opening message is a list of 31 ids. */
const OPENING_LENGTH = 2100

/**
 * To Negentropy, saying nothing about a range is agreeing with it, so an empty or truncated reply would pass for
 * agreement. Our set therefore begins and ends with an id that no event has, and a true answer must disown both.
 */
const DECOYS: readonly Position[] = [
  { created_at: 0, id: '0'.repeat(64) },
  { created_at: Number.MAX_SAFE_INTEGER, id: 'f'.repeat(64) },
]

/** Narrow on purpose: a NOTICE claimed here is hidden from the pages in flight, whose error it might be. */
const ABOUT_THE_VERB =
  /\bneg(-|entropy)|\b(unknown|unsupported|unrecogni[sz]ed|invalid|parse) (message|cmd|command|verb|envelope)/i

/** False if the relay has said, or shown, that a NEG-OPEN with this filter would be too long for it. */
export function fitsInMessage(queue: RequestQueue, filter: Filter): boolean {
  return byteLength(filter) + OPENING_LENGTH <= queue.allowance.maxBytes
}

/** Our side of one attempt. */
class Comparison {
  readonly #negentropy: nip77.Negentropy
  readonly #ours: ReadonlySet<string>
  readonly #missing = new Set<string>()
  readonly #unlisted = new Set<string>()
  /** nostr-tools garbles bounds after the year 2038, and one of our ids can then be listed in the wrong range. */
  readonly #misplaced = new Set<string>()

  constructor(ours: readonly Position[], maxMessageLength: number) {
    const storage = new nip77.NegentropyStorageVector()
    for (const { created_at, id } of [...ours, ...DECOYS]) storage.insert(created_at, id)
    storage.seal()
    const frame = Math.max(FRAME.min, Math.min(FRAME.max, Math.floor(maxMessageLength / 2)))
    this.#negentropy = new nip77.Negentropy(storage, frame)
    this.#ours = new Set(ours.map(({ id }) => id))
  }

  get missing(): number {
    return this.#missing.size
  }

  get isAnswered(): boolean {
    return DECOYS.every(({ id }) => this.#unlisted.has(id))
  }

  get difference(): Difference {
    const unlisted = [...this.#unlisted].filter((id) => this.#ours.has(id) && !this.#misplaced.has(id)).length
    return { missing: [...this.#missing], unlisted, size: this.#ours.size - unlisted + this.#missing.size }
  }

  open(): string {
    return this.#negentropy.initiate()
  }

  /** Our reply, or null if there is nothing left to ask. Throws on a malformed message. */
  read(payload: string): string | null {
    return this.#negentropy.reconcile(
      payload,
      (id) => this.#unlisted.add(id),
      (id) => (this.#ours.has(id) ? this.#misplaced : this.#missing).add(id),
    )
  }
}

/**
 * Compares our ids with the relay's for a filter (NIP-77). Undefined if the relay will not, or breaks off.
 * It stops early, with a `size` that is too low, once `enough` ids are known to be missing.
 */
export function compareSets(
  queue: RequestQueue,
  filter: Filter,
  ours: readonly Position[],
  signal: AbortSignal,
  enough = Infinity,
): Promise<Difference | undefined> {
  const { connection } = queue
  const { timeoutMs } = connection.settings
  if (signal.aborted || connection.lacksNegentropy || !fitsInMessage(queue, filter)) return Promise.resolve(undefined)

  return new Promise((resolve) => {
    let comparison: Comparison
    let rounds = 0
    let isRefused = false
    const knowsVerb = (): boolean => rounds > 0 || Boolean(connection.info?.supported_nips?.includes(77))
    const end = (difference?: Difference): void => {
      queue.end(exchange)
      signal.removeEventListener('abort', onAbort)
      resolve(difference)
    }
    const onAbort = (): void => end()
    const giveUp = (): void => {
      connection.lacksNegentropy ||= rounds === 0
      end()
    }
    const onPayload = (id: string, payload: string): void => {
      rounds++
      const reply = comparison.read(payload)
      if (comparison.missing >= enough) return end(comparison.difference)
      if (comparison.missing > MAX_MISSING_IDS || rounds > MAX_ROUNDS) return end()
      if (reply !== null) return connection.send(['NEG-MSG', id, reply])
      queue.answered(exchange)
      end(comparison.isAnswered ? comparison.difference : undefined)
    }
    const exchange = queue.start({
      mode: 'once',
      isOptional: true,
      // From a relay without NIP-77, a NEG-CLOSE would draw a second NOTICE, and that would break the next page.
      get closeWith() {
        return knowsVerb() && !isRefused ? 'NEG-CLOSE' : undefined
      },
      // A relay without NIP-77 may say nothing at all. One that has it may need time to build a large set.
      get patienceMs() {
        return knowsVerb() ? timeoutMs : Math.min(timeoutMs / 2, MAX_FIRST_WAIT_MS)
      },
      progress: () => rounds,
      open(id) {
        comparison = new Comparison(ours, queue.allowance.maxBytes)
        return ['NEG-OPEN', id, filter, comparison.open()]
      },
      message(message) {
        isRefused = message.type === 'NEG-ERR'
        if (isRefused) return end()
        try {
          if (message.type === 'NEG-MSG') onPayload(message.id, message.payload)
        } catch {
          end()
        }
      },
      noticed(text) {
        isRefused = rounds === 0 && ABOUT_THE_VERB.test(text)
        if (isRefused) giveUp()
        return isRefused
      },
      // Some relays hang up on a verb that they do not know, and a new socket would not be signed in.
      retrying: ({ kind }) => kind === 'rate' || kind === 'busy' || giveUp(),
      failed: ({ kind }) => (kind === 'timeout' ? giveUp() : end()),
    })
    signal.addEventListener('abort', onAbort)
  })
}
