import { computed, Injectable, inject, signal } from '@angular/core'
import { toObservable, toSignal } from '@angular/core/rxjs-interop'
import { type Gap, RelayPool } from 'rx-eose'
import { Subject, switchMap } from 'rxjs'
import { coverageOf } from './coverage'
import { LOADING, readFeed } from './read-feed'
import { INITIAL_SOURCE, type Source } from './source'

/** The feed as signals. A new source ends the old query, which closes its subscriptions. */
@Injectable({ providedIn: 'root' })
export class Feed {
  readonly #pool = inject(RelayPool)
  readonly #source = signal(inject(INITIAL_SOURCE))
  readonly #more$ = new Subject<void>()
  readonly #retry$ = new Subject<Gap>()

  readonly source = this.#source.asReadonly()
  readonly view = toSignal(
    toObservable(this.#source).pipe(switchMap((source) => readFeed(this.#pool, source, this.#more$, this.#retry$))),
    { initialValue: LOADING },
  )
  readonly coverage = computed(() => {
    const { relays, retries } = this.view()
    return Object.entries(relays).map(([url, status]) => coverageOf(url, status, retries))
  })

  open(source: Source): void {
    // A copy, so that opening the same source again starts afresh.
    this.#source.set({ ...source })
  }

  more(): void {
    this.#more$.next()
  }

  retry(gap: Gap): void {
    this.#retry$.next(gap)
  }
}
