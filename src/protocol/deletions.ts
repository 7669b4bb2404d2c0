import type { NostrEvent } from './event'
import { addressOf } from './versions'

const DELETION = 5

/** The NIP-09 deletion requests seen. A request counts only against its own author's events. */
export class Deletions {
  readonly #ids = new Set<string>()
  /** Versions up to this second are deleted. */
  readonly #addresses = new Map<string, number>()

  /** True if the event is a deletion request. */
  note({ kind, pubkey, tags, created_at }: NostrEvent): boolean {
    if (kind !== DELETION) return false
    for (const [name, value = ''] of tags) {
      if (name === 'e') this.#ids.add(pubkey + value)
      if (name !== 'a' || value.split(':')[1] !== pubkey) continue
      // Some clients leave out the colon before an empty `d`.
      const address = value.split(':').length === 2 ? `${value}:` : value
      this.#addresses.set(address, Math.max(created_at, this.#addresses.get(address) ?? 0))
    }
    return true
  }

  isDeleted(event: NostrEvent): boolean {
    if (event.kind === DELETION) return false
    return (
      this.#ids.has(event.pubkey + event.id) || event.created_at <= (this.#addresses.get(addressOf(event) ?? '') ?? -1)
    )
  }
}
