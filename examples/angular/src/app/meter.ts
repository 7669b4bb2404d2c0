import { Injectable, signal } from '@angular/core'

export interface Cost {
  readonly action: string
  readonly requests: number
  readonly events: number
  /** Characters received, which for Nostr's JSON is close to bytes. */
  readonly size: number
}

const ROWS = 4
/** What comes after this long a silence is not put down to the last action. */
const QUIET_MS = 4000

/** Counts what crosses the pool's sockets, notes and lookups alike, and puts it down to the reader's latest action. */
@Injectable({ providedIn: 'root' })
export class Meter {
  #busyAt = 0

  /** Newest first. */
  readonly costs = signal<readonly Cost[]>([])
  readonly WebSocket = metered((cost) => this.#add(cost))

  begin(action: string): void {
    this.#busyAt = performance.now()
    this.costs.update((costs) => [{ action, requests: 0, events: 0, size: 0 }, ...costs].slice(0, ROWS))
  }

  /** Like `begin`, unless the latest action is still under way and so is its cause. */
  resume(action: string): void {
    if (performance.now() - this.#busyAt > QUIET_MS && this.costs()[0]?.action !== action) this.begin(action)
    this.#busyAt = performance.now()
  }

  #add({ requests = 0, events = 0, size = 0 }: Partial<Cost>): void {
    this.resume('Keeping up to date')
    this.costs.update((costs) =>
      costs.map((cost, index) =>
        index > 0
          ? cost
          : { ...cost, requests: cost.requests + requests, events: cost.events + events, size: cost.size + size },
      ),
    )
  }
}

function metered(add: (cost: Partial<Cost>) => void): new (url: string) => WebSocket {
  return class extends WebSocket {
    constructor(url: string) {
      super(url)
      this.addEventListener('message', ({ data }) => {
        add({ events: Number(/^\[\s*"EVENT"/.test(data)), size: String(data).length })
      })
    }

    override send(frame: string): void {
      if (frame.startsWith('["REQ"')) add({ requests: 1 })
      super.send(frame)
    }
  }
}
