import { setTimeout as sleep } from 'node:timers/promises'
import { type NostrEvent, publish, type RelayPool } from 'rx-eose'
import { lastValueFrom, toArray } from 'rxjs'

const RETRY_MS = 5000

/** Publishes until some relay has the event, which gives true, or every relay has refused it. */
export async function deliver(pool: RelayPool, urls: readonly string[], event: NostrEvent): Promise<boolean> {
  for (;;) {
    const results = await lastValueFrom(pool.relays(urls).pipe(publish(event), toArray()))
    if (results.some(({ state }) => state === 'accepted')) return true
    if (results.every(({ state }) => state === 'refused')) return false
    // Going on would let a checkpoint pass a mention that has no reply.
    await sleep(RETRY_MS)
  }
}
