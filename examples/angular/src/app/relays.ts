import { Injectable, InjectionToken, inject } from '@angular/core'
import { type NostrEvent, outbox, RelayPool } from 'rx-eose'
import { type Lookup, lookup, type Verdict } from 'rx-eose/lookup'
import { indexedDbStore } from 'rx-eose/store'
import { exhaustMap, fromEvent, map, merge, type Observable, Subject, startWith, takeWhile } from 'rxjs'
import { DEMO } from './address'
import { SOURCE } from './source'

const STORE = new InjectionToken('what has been read', { factory: () => indexedDbStore('rx-eose-feed') })
/** Names and counts that are younger than this cost no request. */
const LOOKUP_AGE_SECONDS = 300

/** The ways to read the source's relays. They share one pool and one store. */
@Injectable()
export class Relays {
  readonly #pool = inject(RelayPool)
  readonly #urls = inject(SOURCE).relays
  /** Only the demo's own relay lists may lead to this machine. */
  readonly #allowPrivate = this.#urls.every((url) => inject(DEMO).relays.includes(url))
  readonly #retry$ = new Subject<void>()

  readonly store = inject(STORE)
  readonly retry$ = merge(this.#retry$, fromEvent(window, 'online'))
  readonly outbox = outbox(this.#pool, { fallback: this.#urls, allowPrivate: this.#allowPrivate })
  readonly find: Lookup = lookup(this.#pool, this.#urls, {
    store: this.store,
    maxAgeSeconds: LOOKUP_AGE_SECONDS,
    allowPrivate: this.#allowPrivate,
  })

  retry(): void {
    this.#pool.reconnect()
    this.#retry$.next()
  }

  /** Asks again at each retry, for as long as the answer is `unknown`. */
  untilKnown<Answer extends { verdict: Verdict }>(question$: Observable<Answer>): Observable<Answer> {
    return this.retry$.pipe(
      startWith(undefined),
      exhaustMap(() => question$),
      takeWhile(({ verdict }) => verdict === 'pending' || verdict === 'unknown', true),
    )
  }

  nameOf(pubkey: string): Observable<string | undefined> {
    return this.untilKnown(this.find.latest({ kind: 0, pubkey })).pipe(map(({ event }) => nameIn(event)))
  }
}

/** A profile is a stranger's text, and may hold anything. */
function nameIn(profile: NostrEvent | undefined): string | undefined {
  try {
    const { display_name, name } = JSON.parse(profile?.content ?? '')
    return [display_name, name].find((each) => typeof each === 'string' && each.trim())
  } catch {
    return undefined
  }
}
