import type { NostrEvent } from '../protocol/event'
import type { Check } from './wasm'

const WASM_PATIENCE_MS = 300

/** Checks events on this thread: in wasm, and in JS where that is blocked, slow to load or cannot judge an event. */
export class LocalCheck {
  #wasm: Check | undefined
  #js: Check | undefined
  #loading: Promise<unknown> | undefined

  /** Undefined until `prepare` has loaded what this event needs. */
  check(event: NostrEvent): boolean | undefined {
    return this.#wasm?.(event) ?? this.#js?.(event)
  }

  /** Loads the next thing that may help: wasm the first time, and JS if that was not enough. */
  async prepare(): Promise<void> {
    if (this.#loading) {
      this.#js = (await import('./js')).verifyInJs
      return
    }
    this.#loading = new Promise((resolve) => {
      const timer = setTimeout(resolve, WASM_PATIENCE_MS)
      import('./wasm')
        .then(async ({ loadWasmCheck }) => {
          this.#wasm = await loadWasmCheck()
        })
        .catch(() => {})
        .finally(() => resolve(clearTimeout(timer)))
    })
    await this.#loading
  }
}
