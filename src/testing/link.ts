import type { Frame } from './script'

/** The relay's end of a socket, real or in memory. */
export interface Wire {
  send(frame: Frame): void
  /** Ends the connection with a close frame. */
  close(code: number): void
  /** Ends the connection with no close frame, once what was sent has left. */
  cut(): void
  /** Whether the client has fallen far behind in reading. */
  congested(): boolean
}

/** The way out to one client. It adds latency, keeps frames in order, and owns every timer of the connection. */
export class Link {
  readonly #wire: Wire
  readonly #latencyMs: () => number
  readonly #timers = new Set<ReturnType<typeof setTimeout>>()
  #inFlight: (() => void)[] = []
  #stopped = false

  constructor(wire: Wire, latencyMs: () => number) {
    this.#wire = wire
    this.#latencyMs = latencyMs
  }

  /** Whether nothing more will be sent. */
  get stopped(): boolean {
    return this.#stopped
  }

  send(frames: readonly Frame[]): void {
    if (frames.length === 0) return
    this.inTurn(() => {
      for (const frame of frames) this.#wire.send(frame)
    })
  }

  say(...message: unknown[]): void {
    this.send([JSON.stringify(message)])
  }

  /** Runs a task once all that was sent before it has arrived. */
  inTurn(task: () => void): void {
    if (this.#stopped) return
    const latencyMs = this.#latencyMs()
    if (latencyMs <= 0 && this.#inFlight.length === 0) {
      task()
      return
    }
    this.#inFlight.push(task)
    // Each timer runs the oldest task, not its own, so the order holds when the latency changes.
    this.after(latencyMs, () => this.#inFlight.shift()?.())
  }

  after(ms: number, task: () => void): void {
    if (this.#stopped) return
    const timer = setTimeout(() => {
      this.#timers.delete(timer)
      task()
    }, ms)
    this.#timers.add(timer)
  }

  /** Loses what is in flight and sends nothing more. */
  stop(): void {
    this.#stopped = true
    this.#inFlight = []
    for (const timer of this.#timers) clearTimeout(timer)
    this.#timers.clear()
  }
}
