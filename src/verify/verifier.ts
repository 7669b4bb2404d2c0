import { verifyEvent } from 'nostr-tools/pure'
import type { NostrEvent } from '../protocol/event'
import type { Check } from './wasm'

/** Checks many events in one call, and gives a verdict for each. It may stop early once `isCancelled`. */
export interface Verifier {
  verify(events: readonly NostrEvent[], isCancelled: () => boolean): Promise<boolean[]>
  close(): void
}

/** A thread that checks events. `undefined` is its verdict on an event that it could not judge. */
export interface Helper {
  check(events: readonly NostrEvent[]): Promise<(boolean | undefined)[]>
  stop(): void
}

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
}

const BATCH_SIZE = 32
/** Starting a thread costs about as much as checking 200 events. */
const LARGE_JOB = 1000
/** Batches handed to a helper in advance, so that it has work while this thread is busy. */
const HELPER_DEPTH = 6
/** Well under the 50 ms at which a browser calls a task long. */
const SLICE_MS = 8
const WASM_PATIENCE_MS = 300
const HELPER_IDLE_MS = 3000

function verifyInJs(event: NostrEvent): boolean {
  // nostr-tools marks the object that it is given.
  return verifyEvent({ ...event })
}

function nextTask(): Promise<void> {
  return new Promise((resolve) => {
    if (typeof setImmediate === 'function') return void setImmediate(resolve)
    // Unlike a timer, a message is neither delayed by 4 ms nor throttled in a hidden tab.
    const { port1, port2 } = new MessageChannel()
    port1.onmessage = () => resolve(port1.close())
    port2.postMessage(0)
  })
}

/** The caller's own check, one event at a time. */
export function customVerifier(check: (event: NostrEvent) => boolean | Promise<boolean>): Verifier {
  return { verify: async (events) => Promise.all(events.map((event) => check(event))), close() {} }
}

/** Verifies in short slices on this thread, with wasm where it loads, and on helpers once there is enough work. */
export class DefaultVerifier implements Verifier {
  readonly #startHelpers: StartHelpers | undefined
  readonly #role: HelperRole
  readonly #waiting: Batch[] = []
  /** Batches that a helper could not finish. */
  readonly #returned: Batch[] = []
  /** Each helper, with the number of batches that it holds. */
  readonly #helpers = new Map<Helper, number>()
  #wasm: Check | undefined
  #wasmLoading: Promise<unknown> | undefined
  #isWorking = false
  /** Events taken since helpers were last let go. */
  #taken = 0
  /** Stands for one hiring of helpers. Those that get ready after it has ended are stopped. */
  #shift: object | undefined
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
      batches.push(new Promise((resolve) => this.#waiting.push({ ...batch, resolve })))
    }
    this.#taken += events.length
    const isLargeJob = this.#taken >= LARGE_JOB && this.#waiting.length > HELPER_DEPTH
    if (isLargeJob || this.#role === 'instead') this.#hire()
    this.#feedHelpers()
    void this.#work()
    return (await Promise.all(batches)).flat()
  }

  close(): void {
    clearTimeout(this.#idleTimer)
    this.#shift = undefined
    this.#taken = 0
    for (const helper of this.#helpers.keys()) helper.stop()
    this.#helpers.clear()
  }

  #hire(): void {
    if (this.#shift || !this.#startHelpers) return
    const shift = {}
    this.#shift = shift
    const enlist = (helper: Helper): void => {
      if (this.#shift !== shift) return helper.stop()
      this.#helpers.set(helper, 0)
      this.#feedHelpers()
    }
    // This thread does the work of any helper that fails to start.
    this.#hiring = this.#startHelpers()
      .then((helpers) => Promise.allSettled(helpers.map((helper) => helper.then(enlist))))
      .catch(() => {})
  }

  #feedHelpers(): void {
    for (let [helper, held] of this.#helpers) {
      for (; held < HELPER_DEPTH && this.#waiting.length > 0; held++) {
        this.#helpers.set(helper, held + 1)
        void this.#delegate(helper, this.#waiting.shift() as Batch)
      }
    }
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
    else this.#returned.push(batch)
    this.#feedHelpers()
    void this.#work()
  }

  async #work(): Promise<void> {
    if (this.#isWorking) return
    this.#isWorking = true
    clearTimeout(this.#idleTimer)
    if (this.#role === 'instead') await this.#hiring
    while (this.#returned.length > 0 || (this.#waiting.length > 0 && this.#takesWork())) {
      this.#wasmLoading ??= this.#loadWasm()
      await this.#wasmLoading
      await nextTask()
      this.#slice(performance.now() + SLICE_MS)
    }
    this.#isWorking = false
    if (!this.#startHelpers) return
    this.#idleTimer = setTimeout(() => this.close(), HELPER_IDLE_MS)
    this.#idleTimer.unref?.()
  }

  #takesWork(): boolean {
    return this.#role === 'beside' || this.#helpers.size === 0
  }

  #slice(deadline: number): void {
    for (;;) {
      const batch = this.#returned.shift() ?? (this.#takesWork() && this.#waiting.shift())
      if (!batch) return
      const { events, verdicts } = batch
      for (const [index, event] of batch.isCancelled() ? [] : events.entries()) {
        verdicts[index] ??= this.#wasm?.(event) ?? verifyInJs(event)
        if (performance.now() > deadline) return void this.#returned.unshift(batch)
      }
      batch.resolve(events.map((_, index) => verdicts[index] === true))
    }
  }

  /** A blocked or slow download must not hold events up: the JS verifier works meanwhile. */
  #loadWasm(): Promise<unknown> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, WASM_PATIENCE_MS)
      import('./wasm')
        .then(async ({ loadWasmCheck }) => {
          this.#wasm = await loadWasmCheck()
        })
        .catch(() => {})
        .finally(() => resolve(clearTimeout(timer)))
    })
  }
}
