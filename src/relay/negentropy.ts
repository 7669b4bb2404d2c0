import { nip77 } from 'nostr-tools'
import type { Position } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import type { RequestQueue } from './queue'

export interface Difference {
  /** Ids in the relay's set and not in ours. */
  readonly missing: string[]
  /** How many of ours are not in the relay's set. */
  readonly unlisted: number
  /** The size of the relay's set. */
  readonly size: number
}

export const MAX_MISSING_IDS = 200_000
const MAX_ROUNDS = 2000
const MAX_FIRST_WAIT_MS = 1500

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
  if (signal.aborted || connection.lacksNegentropy) return Promise.resolve(undefined)
  const storage = new nip77.NegentropyStorageVector()
  for (const { created_at, id } of ours) storage.insert(created_at, id)
  storage.seal()

  return new Promise((resolve) => {
    let negentropy = new nip77.Negentropy(storage)
    const missing = new Set<string>()
    const unlisted = new Set<string>()
    let rounds = 0
    const end = (isDone: boolean): void => {
      queue.end(exchange)
      signal.removeEventListener('abort', onAbort)
      const size = ours.length - unlisted.size + missing.size
      resolve(isDone ? { missing: [...missing], unlisted: unlisted.size, size } : undefined)
    }
    const onAbort = (): void => end(false)
    const giveUp = (): void => {
      connection.lacksNegentropy ||= rounds === 0
      end(false)
    }
    const exchange = queue.start({
      mode: 'once',
      closeWith: 'NEG-CLOSE',
      isOptional: true,
      // A relay without NIP-77 may say nothing at all. One that has it may need time to build a large set.
      get patienceMs() {
        return rounds > 0 || connection.info?.supported_nips?.includes(77)
          ? timeoutMs
          : Math.min(timeoutMs / 2, MAX_FIRST_WAIT_MS)
      },
      progress: () => rounds,
      open(id) {
        negentropy = new nip77.Negentropy(storage)
        return ['NEG-OPEN', id, filter, negentropy.initiate()]
      },
      message(message) {
        if (message.type === 'NEG-ERR') return end(false)
        if (message.type !== 'NEG-MSG') return
        try {
          const reply = negentropy.reconcile(
            message.payload,
            (id) => unlisted.add(id),
            (id) => missing.add(id),
          )
          if (++rounds > MAX_ROUNDS || missing.size > MAX_MISSING_IDS) return end(false)
          if (reply === null || missing.size >= enough) return end(true)
          connection.send(['NEG-MSG', message.id, reply])
        } catch {
          end(false)
        }
      },
      noticed(text) {
        const isAboutUs = rounds === 0 && /\bneg|unknown|unsupported|unrecogni/i.test(text)
        if (isAboutUs) giveUp()
        return isAboutUs
      },
      retrying: ({ kind }) => kind === 'error' && giveUp(),
      failed: ({ kind }) => (kind === 'timeout' ? giveUp() : end(false)),
    })
    signal.addEventListener('abort', onAbort)
  })
}
