import type { NostrEvent } from '../protocol/event'
import type { Helper } from './helper'
import { LocalCheck } from './local'
import type { Verifier } from './verifier'

/** Starts helpers, and resolves each once it can take work. One that cannot start rejects. */
export type StartHelpers = () => Promise<Promise<Helper>[]>

/** Helpers work `beside` this thread on a large job, or `instead` of it on every job. */
type HelperRole = 'beside' | 'instead'

interface Batch {
  readonly events: readonly NostrEvent[]
  readonly isCancelled: () => boolean
  /** Filled in as the work goes, so that a batch can be left and taken up again. */
  readonly verdicts: (boolean | undefined)[]
  readonly resolve: (verdicts: boolean[]) => void
  readonly reject: (error: unknown) => void
}

const BATCH_SIZE = 32
/** Starting a thread costs about as much as checking 200 events. */
export const LARGE_JOB = 1000
/** Batches handed to a helper in advance, so that it has work while this thread is busy. */
const HELPER_DEPTH = 6
/** Well under the 50 ms at which a browser calls a task long. */
const SLICE_MS = 8
const HELPER_IDLE_MS = 3000

function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    if (typeof setImmediate === 'function') return void setImmediate(resolve)
    // Unlike a timer, a message is neither delayed by 4 ms nor throttled in a hidden tab.
    const { port1, port2 } = new MessageChannel()
    port1.onmessage = () => resolve(port1.close())
    port2.postMessage(0)
  })
}

/** Shares signature checks between short slices on this thread and helper threads. */
export class Scheduler implements Verifier {
  readonly #startHelpers: StartHelpers | undefined
  readonly #role: HelperRole
  readonly #local = new LocalCheck()
  readonly #waiting: Batch[] = []
  /** Batches that only this thread can finish: begun here, or handed back by a helper. */
  readonly #own: Batch[] = []
  /** Each helper, with the number of batches that it holds. */
  readonly #helpers = new Map<Helper, number>()
  #isWorking = false
  /** Events taken since helpers were last let go. */
  #taken = 0
  /** Settles when the helpers have started. Any that gets ready after this has been replaced is stopped. */
  #hiring: Promise<unknown> | undefined
  #idleTimer: ReturnType<typeof setTimeout> | undefined

  constructor(startHelpers?: StartHelpers, role: HelperRole = 'beside') {
    this.#startHelpers = startHelpers
    this.#role = role
  }

  async verify(events: readonly NostrEvent[], isCancelled: () => boolean): Promise<boolean[]> {
    const batches: Promise<boolean[]>[] = []
    for (let start = 0; start < events.length; start += BATCH_SIZE) {
      const batch = { events: events.slice(start, start + BATCH_SIZE), isCancelled, verdicts: [] }
      batches.push(new Promise((resolve, reject) => this.#waiting.push({ ...batch, resolve, reject })))
    }
    this.#taken += events.length
    const isLargeJob = this.#taken >= LARGE_JOB && this.#waiting.length > HELPER_DEPTH
    if (isLargeJob || this.#role === 'instead') this.#hire()
    this.#dispatch()
    return (await Promise.all(batches)).flat()
  }

  close(): void {
    clearTimeout(this.#idleTimer)
    this.#hiring = undefined
    this.#taken = 0
    for (const helper of this.#helpers.keys()) helper.stop()
    this.#helpers.clear()
  }

  #hire(): void {
    const enlist = (helper: Helper): void => {
      if (this.#hiring !== hiring) return helper.stop()
      this.#helpers.set(helper, 0)
      this.#dispatch()
    }
    // This thread does the work of any helper that fails to start.
    const hiring: Promise<unknown> | undefined =
      this.#hiring ??
      this.#startHelpers?.()
        .then((helpers) => Promise.allSettled(helpers.map((helper) => helper.then(enlist))))
        .catch(() => {})
    this.#hiring = hiring
  }

  #dispatch(): void {
    for (let [helper, held] of this.#helpers) {
      for (; held < HELPER_DEPTH && this.#waiting.length > 0; held++) {
        this.#helpers.set(helper, held + 1)
        void this.#delegate(helper, this.#waiting.shift() as Batch)
      }
    }
    if (!this.#isWorking) void this.#work()
  }

  async #delegate(helper: Helper, batch: Batch): Promise<void> {
    try {
      batch.verdicts.push(...(await helper.check(batch.isCancelled() ? [] : batch.events)))
      const held = this.#helpers.get(helper)
      if (held) this.#helpers.set(helper, held - 1)
    } catch {
      this.#helpers.delete(helper)
    }
    if (batch.verdicts.length > 0 && !batch.verdicts.includes(undefined)) batch.resolve(batch.verdicts as boolean[])
    else this.#own.push(batch)
    this.#dispatch()
  }

  /** The batch that this thread should work on, if any. */
  #next(): Batch | undefined {
    const takesWork = this.#role === 'beside' || this.#helpers.size === 0
    if (takesWork && this.#own.length === 0) this.#own.push(...this.#waiting.splice(0, 1))
    return this.#own[0]
  }

  async #work(): Promise<void> {
    this.#isWorking = true
    clearTimeout(this.#idleTimer)
    if (this.#role === 'instead') await this.#hiring
    while (this.#next()) {
      await nextTask()
      // If not even the JS verifier can be loaded, the events must not pass for forged.
      if (!this.#slice(performance.now() + SLICE_MS))
        await this.#local.prepare().catch((error) => this.#own.shift()?.reject(error))
    }
    this.#isWorking = false
    if (!this.#hiring) return
    this.#idleTimer = setTimeout(() => this.close(), HELPER_IDLE_MS)
    this.#idleTimer.unref?.()
  }

  /** False if it stopped at an event that nothing loaded so far can judge. */
  #slice(deadline: number): boolean {
    for (let batch = this.#next(); batch; batch = this.#next()) {
      const { events, verdicts } = batch
      for (const [index, event] of batch.isCancelled() ? [] : events.entries()) {
        if (verdicts[index] !== undefined) continue
        if (performance.now() > deadline) return true
        verdicts[index] = this.#local.check(event)
        if (verdicts[index] === undefined) return false
      }
      this.#own.shift()
      batch.resolve(events.map((_, index) => verdicts[index] === true))
    }
    return true
  }
}
