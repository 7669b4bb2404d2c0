import { distinct, mergeMap, type Observable } from 'rxjs'
import { mistake } from '../protocol/mistake'
import type { Relay } from '../relay/relay'

export function checkRelay(relay: Relay): Relay {
  if (!relay?.queue) throw mistake('the source', 'must emit relays: use pool.relays(urls)')
  return relay
}

/** Asks all the relays at the same time, and each only once, however often it enters the list. */
export function askEach<Result>(
  relays: Observable<Relay>,
  ask: (relay: Relay, index: number) => Observable<Result>,
): Observable<Result> {
  return relays.pipe(
    distinct((relay) => checkRelay(relay).url),
    mergeMap(ask),
  )
}
