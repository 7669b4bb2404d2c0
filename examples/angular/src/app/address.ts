import { computed, Injectable, InjectionToken, inject, signal } from '@angular/core'
import { takeUntilDestroyed } from '@angular/core/rxjs-interop'
import { fromEvent } from 'rxjs'
import { type Fields, readSource } from './source'

export interface Demo {
  readonly relays: readonly string[]
  readonly author?: string
}

export const DEMO = new InjectionToken<Demo>('the feed with which the app opens')

/** `npm start` describes its embedded relays in demo.json. Without that file the app opens with none, and asks. */
export async function loadDemo(): Promise<Demo> {
  const demo = await fetch('demo.json')
    .then((response) => response.json())
    .catch(() => undefined)
  return Array.isArray(demo?.relays) ? demo : { relays: [] }
}

/** The choice of feed lives in the URL, so that it outlasts a reload, and Back and links work. */
@Injectable({ providedIn: 'root' })
export class Address {
  readonly #demo = inject(DEMO)
  readonly #search = signal(location.search)

  readonly fields = computed((): Fields => {
    const query = new URLSearchParams(this.#search())
    const relays = query.get('relays')
    const author = query.get('author') ?? (relays === null ? this.#demo.author : undefined)
    return { relays: relays ?? this.#demo.relays.join(', '), author: author ?? '' }
  })
  readonly source = computed(() => {
    const source = readSource(this.fields())
    return 'field' in source ? undefined : source
  })

  constructor() {
    fromEvent(window, 'popstate')
      .pipe(takeUntilDestroyed())
      .subscribe(() => this.#search.set(location.search))
  }

  open({ relays, author }: Fields): void {
    const search = `?${new URLSearchParams({ relays, ...(author && { author }) })}`
    if (search !== location.search) history.pushState(null, '', search)
    this.#search.set(search)
  }
}
