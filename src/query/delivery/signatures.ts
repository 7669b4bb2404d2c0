import { type NostrEvent, sizeOf } from '../../protocol/event'
import type { Verifier } from '../../verify/verifier'
import type { SeenIds } from './seen'

/** A valid event beyond a limit is never delivered, and a larger one than this is not kept for the sake of its copies. */
const MAX_KEPT_BYTES = 16_384

interface Job {
  verdicts: boolean[]
  done?: Promise<void>
  /** Another relay's copy waits on it, so it must run to its end. */
  isShared: boolean
  readonly isCancelled: () => boolean
}

interface Check {
  readonly event: NostrEvent
  readonly job: Job
  readonly index: number
}

function isSameTag(tag: readonly string[], other: readonly string[] | undefined): boolean {
  return tag.length === other?.length && tag.every((item, index) => item === other[index])
}

function isSame(a: NostrEvent, b: NostrEvent): boolean {
  return (
    a.sig === b.sig &&
    a.content === b.content &&
    a.pubkey === b.pubkey &&
    a.created_at === b.created_at &&
    a.kind === b.kind &&
    a.tags.length === b.tags.length &&
    a.tags.every((tag, index) => isSameTag(tag, b.tags[index]))
  )
}

/** Verifies each event of a query once, however many relays send it. Only an exact copy shares a verdict. */
export class Signatures {
  readonly #seen: SeenIds
  /** Events being verified, or valid and not yet delivered. */
  readonly #checks = new Map<string, Check>()
  readonly #isUrgent: boolean
  isOver = false

  constructor(seen: SeenIds, isUrgent = false) {
    this.#seen = seen
    this.#isUrgent = isUrgent
  }

  async check(events: readonly NostrEvent[], verifier: Verifier, isUnwanted: () => boolean): Promise<boolean[]> {
    const job: Job = {
      verdicts: [],
      isShared: false,
      isCancelled: () => this.isOver || (isUnwanted() && !job.isShared),
    }
    const fresh: NostrEvent[] = []
    const checks = events.map((event) => {
      if (this.#seen.hasCopy(event)) return undefined
      const earlier = this.#checks.get(event.id)
      if (earlier && !earlier.job.isCancelled() && isSame(earlier.event, event)) {
        earlier.job.isShared ||= earlier.job !== job
        return earlier
      }
      const check = { event, job, index: fresh.push(event) - 1 }
      this.#checks.set(event.id, check)
      return check
    })
    job.done = verifier.verify(fresh, job.isCancelled, this.#isUrgent).then((verdicts) => {
      job.verdicts = verdicts
      for (const [index, event] of fresh.entries()) {
        const isKept = verdicts[index] && sizeOf(event) <= MAX_KEPT_BYTES
        if (!isKept && this.#checks.get(event.id)?.job === job) this.#checks.delete(event.id)
      }
    })
    await Promise.all([job, ...new Set(checks.map((check) => check?.job))].map((each) => each?.done))
    return checks.map((check) => !check || Boolean(check.job.verdicts[check.index]))
  }

  /** From here on, `SeenIds` answers for the event. */
  delivered(id: string): void {
    if (this.#checks.size > 0) this.#checks.delete(id)
  }
}
