import type { Goals } from '../../ledger/goals'
import type { Range } from '../../ledger/ledger'
import { type Snapshot, Stages } from '../../ledger/stages'
import type { NostrEvent } from '../../protocol/event'
import type { Fault } from '../../relay/fault'
import { Intake } from '../intake'

/** Forgeries since the last new valid event. A batch with any counts as at least 50. */
const MAX_FORGERIES = 10_000
/** Large events weigh more in the backlog, so that it bounds memory too. */
const BYTES_PER_EVENT = 2048
const MAX_REJECTED_IDS = 10_000

interface ReceiverHost {
  readonly keepsEvents: boolean | undefined
  /** A verdict for each event, or undefined where verification is off. */
  vet(events: readonly NostrEvent[], isUnwanted: () => boolean): Promise<boolean[]> | undefined
  /** Takes a valid event. False if this relay has sent it before. */
  accept(event: NostrEvent, live: boolean): boolean
  /** Events or a snapshot have passed verification. */
  verified(): void
  failed(fault: Fault): void
}

/** Takes one relay's events through verification and the caller's limits, in step with its ledger. */
export class Receiver {
  readonly tally: { events: number; rejected: number; oldest?: number } = { events: 0, rejected: 0 }
  /** The valid events without their content, if `keepsEvents`. */
  readonly known: NostrEvent[] = []
  goals: Goals
  stages: Stages
  readonly #host: ReceiverHost
  readonly #rejectedIds = new Set<string>()
  #intake = new Intake()
  #forgeries = 0
  #oldestOfHistory = Infinity

  constructor(goals: Goals, start: Snapshot, host: ReceiverHost) {
    this.goals = goals
    this.stages = new Stages(start)
    this.#host = host
  }

  /** About how many events wait for their signature check. */
  get backlog(): number {
    return this.#intake.backlog
  }

  /** The overlap of pages shows a bad event twice, and it should count once. */
  reject(event?: NostrEvent): void {
    if (event && this.#rejectedIds.has(event.id)) return
    if (event && this.#rejectedIds.size < MAX_REJECTED_IDS) this.#rejectedIds.add(event.id)
    this.tally.rejected++
  }

  receive(range: Range, events: readonly NostrEvent[], bytes: number): void {
    const intake = this.#intake
    const step = this.#host
      .vet(events, () => intake !== this.#intake)
      ?.then(
        (verdicts) => () => this.#take(range, this.#sift(range, events, verdicts)),
        (error: unknown) => () =>
          this.#host.failed({ kind: 'aborted', detail: `signatures could not be checked: ${error}` }),
      )
    intake.add(step ?? (() => this.#take(range, events)), Math.max(events.length, Math.floor(bytes / BYTES_PER_EVENT)))
  }

  /** Calls back once all that was received has been verified, unless it is discarded. */
  whenVerified(callback: () => void): void {
    this.#intake.add(callback)
  }

  /** The snapshot counts as verified once all that was received before it is. */
  mark(snapshot: Snapshot): void {
    this.#intake.add(() => {
      this.#handOn(this.goals.release(snapshot.ledger), false)
      this.stages.verify({ ...snapshot, ledger: this.goals.trim(snapshot.ledger) }, this.#oldestOfHistory)
      this.#host.verified()
    })
  }

  /** Drops all that is unverified, which `stages.verified` still owes. */
  discard(): void {
    this.#intake.clear()
    this.#intake = new Intake()
    this.#forgeries = 0
  }

  /** Discards, and puts a snapshot that vouches for nothing undelivered in the place of all others. */
  reset(snapshot: Snapshot): void {
    this.discard()
    this.stages = new Stages(snapshot)
  }

  #sift({ arrivals }: Range, events: readonly NostrEvent[], verdicts: readonly boolean[]): NostrEvent[] {
    const forged = events.filter((_, index) => !verdicts[index])
    for (const event of forged) this.reject(event)
    if (forged.length > 0 && arrivals !== 'live') this.#forgeries += Math.max(50, forged.length)
    return events.filter((_, index) => verdicts[index])
  }

  #take(range: Range, valid: readonly NostrEvent[]): void {
    if (this.#host.keepsEvents && range.arrivals !== 'live') {
      for (const event of valid) this.known.push({ ...event, content: '', sig: '' })
    }
    this.#handOn(this.goals.offer(range, valid), range.arrivals === 'live')
    this.#host.verified()
    if (this.#forgeries > MAX_FORGERIES)
      this.#host.failed({ kind: 'protocol', detail: 'the relay sends forgeries without end' })
  }

  #handOn(events: readonly NostrEvent[], live: boolean): void {
    const { tally } = this
    for (const event of events) {
      if (!live) this.#oldestOfHistory = Math.min(this.#oldestOfHistory, event.created_at)
      if (!this.#host.accept(event, live)) continue
      tally.events++
      tally.oldest = Math.min(tally.oldest ?? Infinity, event.created_at)
      this.#forgeries = 0
    }
  }
}
