import { computed, Injectable, inject, signal } from '@angular/core'
import { toSignal } from '@angular/core/rxjs-interop'
import { EMPTY, map } from 'rxjs'
import { Relays } from './relays'
import { SOURCE } from './source'

const FOLLOW_LIST = 3
const SUGGESTIONS = 3

/** For each public key, whether it is followed. */
type Choices = Readonly<Record<string, boolean>>

function load(key: string): Choices {
  try {
    return { ...JSON.parse(localStorage.getItem(key) ?? '{}') }
  } catch {
    return {}
  }
}

/** The author's follow list (NIP-02), with the reader's changes on top. The app holds no key, so it publishes none. */
@Injectable()
export class Follows {
  readonly #find = inject(Relays).find
  readonly #author = inject(SOURCE).author
  readonly #key = `follows:${this.#author}`
  readonly #changes = signal(load(this.#key))
  readonly #followers = toSignal(
    this.#author
      ? this.#find
          .all({ kinds: [FOLLOW_LIST], '#p': [this.#author], limit: SUGGESTIONS })
          .pipe(map(({ events }) => events.map(({ pubkey }) => pubkey)))
      : EMPTY,
    { initialValue: [] },
  )

  readonly list = toSignal(
    this.#author ? this.#find.latest({ kind: FOLLOW_LIST, pubkey: this.#author }, { live: true, outbox: true }) : EMPTY,
  )
  /** Those who are followed or were, and a few of the author's followers. */
  readonly people = computed(() => {
    const listed = (this.list()?.event?.tags ?? []).flatMap(([name, key]) => (name === 'p' && key ? [key] : []))
    const others = [...this.#followers(), ...Object.keys(this.#changes())]
    return (
      [...new Set([...listed, ...others])]
        // Follow lists hold all sorts of things, and one malformed key would make the filter an error.
        .filter((pubkey) => /^[0-9a-f]{64}$/.test(pubkey) && pubkey !== this.#author)
        .map((pubkey) => ({ pubkey, isFollowed: this.#changes()[pubkey] ?? listed.includes(pubkey) }))
    )
  })
  /** Whose notes the feed shows. Undefined until there is a list, or a verdict without one. */
  readonly authors = computed(
    () => {
      const { verdict = 'pending', event } = this.list() ?? {}
      if (!this.#author || (verdict === 'pending' && !event)) return undefined
      return [this.#author, ...this.people().flatMap(({ pubkey, isFollowed }) => (isFollowed ? [pubkey] : []))]
    },
    { equal: (a, b) => a?.join() === b?.join() },
  )

  set(pubkey: string, isFollowed: boolean): void {
    this.#changes.update((changes) => ({ ...changes, [pubkey]: isFollowed }))
    try {
      localStorage.setItem(this.#key, JSON.stringify(this.#changes()))
    } catch {
      // Where storage is blocked, the change lasts until a reload.
    }
  }
}
