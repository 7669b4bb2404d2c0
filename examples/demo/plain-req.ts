import type { Filter, Relay } from 'rx-eose'
import { lastValueFrom, reduce, takeUntil, takeWhile, timer } from 'rxjs'

/** The ids that one REQ brings before its EOSE, which is where most clients stop. */
export function plainReq(relay: Relay, filter: Filter & { limit: number }, maxMs: number): Promise<Set<string>> {
  return lastValueFrom(
    relay.req(filter).pipe(
      takeWhile((message, index) => message.type === 'EVENT' && index < filter.limit),
      takeUntil(timer(maxMs)),
      reduce((ids, message) => (message.type === 'EVENT' ? ids.add(message.event.id) : ids), new Set<string>()),
    ),
  )
}
