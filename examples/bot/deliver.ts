import { type NostrEvent, type PublishResult, publish, type RelayPool } from 'rx-eose'

/** Resolves as soon as one relay has the event, so that a silent relay slows nothing. The others still get it. */
export function deliver(pool: RelayPool, urls: readonly string[], event: NostrEvent): Promise<void> {
  return new Promise((resolve, reject) => {
    const failures: PublishResult[] = []
    pool
      .relays(urls)
      .pipe(publish(event))
      .subscribe({
        next: (result) => (result.state === 'accepted' ? resolve() : failures.push(result)),
        error: reject,
        complete: () => reject(new Error(failures.map(({ relay, reason }) => `${relay} ${reason}`).join('; '))),
      })
  })
}
