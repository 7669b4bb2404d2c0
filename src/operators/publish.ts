import { defer, type Observable, type OperatorFunction } from 'rxjs'
import { isEvent, type NostrEvent } from '../protocol/event'
import { mistake } from '../protocol/mistake'
import { readRefusal } from '../protocol/refusal'
import type { Relay } from '../relay/relay'
import { ask, type Declined } from './ask'
import { askEach } from './source'

/** One relay's answer to `publish`. After a `timeout`, the relay may or may not have the event. */
export type PublishResult = { readonly relay: string; readonly state: 'accepted'; readonly reason: string } | Declined

/**
 * Sends a signed event to each relay of the source, and emits one result for each. It is sent again after a
 * sign-in that the relay asks for, a rate limit or a drop. A relay that has the event already counts as accepting.
 *
 * @example
 * pool.relays(urls).pipe(publish(event))
 */
export function publish(event: NostrEvent): OperatorFunction<Relay, PublishResult> {
  const publishTo = (relay: Relay): Observable<PublishResult> =>
    ask<PublishResult>(relay, {
      id: event.id,
      open: () => ['EVENT', event],
      read(message) {
        if (message.type !== 'OK') return undefined
        const { accepted, reason } = message
        if (accepted || reason.startsWith('duplicate:'))
          return { answer: { relay: relay.url, state: 'accepted', reason } }
        const kind = readRefusal(reason)
        return { fault: { kind: ['auth', 'restricted', 'rate'].includes(kind) ? kind : 'refused', detail: reason } }
      },
    })
  return (relays) =>
    defer(() => {
      if (!isEvent(event))
        throw mistake('the event', 'must be signed, with id, pubkey, created_at, kind, tags, content and sig')
      return askEach(relays, publishTo)
    })
}
