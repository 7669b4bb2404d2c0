import { InjectionToken } from '@angular/core'

/** What the feed reads. */
export interface Source {
  readonly relays: readonly string[]
  /** A hex public key. Without one, the feed has everyone's notes. */
  readonly author?: string
}

export const INITIAL_SOURCE = new InjectionToken<Source>('the source with which the app opens')

/** `npm start` lists its embedded relays in relays.json. Without that file the app opens with none, and asks. */
export async function loadInitialSource(): Promise<Source> {
  const relays: unknown = await fetch('relays.json')
    .then((response) => response.json())
    .catch(() => [])
  return { relays: Array.isArray(relays) ? relays.map(String) : [] }
}
