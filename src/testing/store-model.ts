/** What a store must answer, worked out the slow way from all that it was ever given. It shares no rule with the stores. */
import { type NostrEvent, newestFirst, type Position } from '../protocol/event'
import { matcher } from '../protocol/filter'
import type { Claim, ClaimKey, ClaimUpdate, Evictions, Receipt, Selection } from '../store/store'

interface Held {
  readonly event: NostrEvent
  readonly relay: string | undefined
  readonly identity: string
}

function firstValue({ tags }: NostrEvent, name: string): string | undefined {
  return tags.find((tag) => tag[0] === name)?.[1]
}

function slotOf(event: NostrEvent): string | undefined {
  const range = Math.floor(event.kind / 10_000)
  if (range === 3) return `${event.kind}:${event.pubkey}:${firstValue(event, 'd') ?? ''}`
  return range === 1 || event.kind === 0 || event.kind === 3 ? `${event.kind}:${event.pubkey}:` : undefined
}

function undoes(other: NostrEvent, event: NostrEvent): boolean {
  if (other.pubkey !== event.pubkey || event.kind === 5) return false
  const slot = slotOf(event)
  if (other.kind !== 5) return slot !== undefined && slot === slotOf(other) && newestFirst(other, event) < 0
  const namesSlot = (value = ''): boolean => value === slot || (`${value}:` === slot && /^[^:]*:[^:]*$/.test(value))
  return other.tags.some(
    ([name, value]) =>
      (name === 'e' && value === event.id) ||
      (name === 'a' && namesSlot(value) && other.created_at >= event.created_at),
  )
}

export class StoreModel {
  evictions: Evictions = { count: 0, before: 0 }
  #held: Held[] = []
  readonly #everSeen = new Set<NostrEvent>()
  readonly #claims = new Map<string, readonly Claim[]>()

  write(receipts: readonly Receipt[], updates: readonly ClaimUpdate[]): void {
    for (const { relay, identity, events } of receipts) {
      for (const event of events.filter(({ kind }) => Math.floor(kind / 10_000) !== 2)) {
        this.#held.push({ event, relay, identity })
        this.#everSeen.add(event)
      }
    }
    for (const { key, update } of updates)
      this.#claims.set(JSON.stringify(key), update(this.claims(key), this.evictions))
  }

  evict(before: number): void {
    this.#held = this.#held.filter(({ event }) => event.created_at >= before)
    for (const [key, claims] of this.#claims) {
      const clipped = claims.map((claim) => (claim.since < before ? { ...claim, since: before } : claim))
      this.#claims.set(
        key,
        clipped.filter(({ since, until }) => since <= until),
      )
    }
    this.evictions = { count: this.evictions.count + 1, before: Math.max(this.evictions.before, before) }
  }

  claims(key: ClaimKey): readonly Claim[] {
    return this.#claims.get(JSON.stringify(key)) ?? []
  }

  read(selection: Selection): NostrEvent[] {
    const { filter } = selection
    return this.#inSight(selection)
      .filter(matcher(filter))
      .filter((event) => !this.#isGone(event))
      .slice(0, filter.limit)
  }

  positions(selection: Selection): (Position & { isGone?: true })[] {
    const matches = matcher(selection.filter)
    return this.#inSight(selection).flatMap((event) => {
      const position = { id: event.id, created_at: event.created_at }
      return this.#isGone(event) ? { ...position, isGone: true as const } : matches(event) ? position : []
    })
  }

  #inSight({ filter: { since, until }, relay, identity, ofEveryIdentity, after }: Selection): NostrEvent[] {
    const held = this.#held.filter(
      (item) =>
        (relay === undefined || item.relay === relay) && (ofEveryIdentity || ['', identity].includes(item.identity)),
    )
    return [...new Set(held.map(({ event }) => event))]
      .filter(matcher({ since, until }))
      .filter((event) => !after || newestFirst(after, event) < 0)
      .sort(newestFirst)
  }

  #isGone(event: NostrEvent): boolean {
    const expiry = firstValue(event, 'expiration') ?? ''
    if (/^\d+$/.test(expiry) && Number(expiry) * 1000 <= Date.now()) return true
    return [...this.#everSeen].some((other) => undoes(other, event))
  }
}
