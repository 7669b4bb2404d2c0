import { type NostrEvent, newestFirst, type Position } from './event'
import { isReplaceable } from './kinds'

/** NIP-01: what the versions of a replaceable or addressable event have in common, written as in an `a` tag. */
export function addressOf({ kind, pubkey, tags }: NostrEvent): string | undefined {
  if (isReplaceable(kind)) return `${kind}:${pubkey}:`
  if (kind >= 30_000 && kind < 40_000) return `${kind}:${pubkey}:${tags.find(([name]) => name === 'd')?.[1] ?? ''}`
  return undefined
}

/** The latest version seen of each replaceable or addressable event. The lowest id wins within a second. */
export class Versions {
  readonly #latest = new Map<string, Position>()

  /** True if the event replaces an earlier one. */
  note(event: NostrEvent): boolean {
    const address = addressOf(event)
    if (address === undefined || this.isSuperseded(event)) return false
    const replaces = this.#latest.has(address)
    this.#latest.set(address, { id: event.id, created_at: event.created_at })
    return replaces
  }

  isSuperseded(event: NostrEvent): boolean {
    const latest = this.#latest.get(addressOf(event) ?? '')
    return latest !== undefined && newestFirst(latest, event) < 0
  }
}
