import type { NostrEvent } from '../protocol/event'
import type { Check } from './check'
import { isNode, loadWasm } from './fastest'

/** Checks events on this thread: in wasm once that is loaded, and until then, or where it cannot judge, in JS. */
export class LocalCheck {
  readonly #startsInJs: boolean
  #wasm: Check | undefined
  #js: Check | undefined
  #loadingWasm: Promise<unknown> | undefined
  #preloading: Promise<void> | undefined

  /** Wasm is several times as fast as JS, and ten times the download. Node downloads nothing. */
  constructor(startsInJs = !isNode()) {
    this.#startsInJs = startsInJs
  }

  /** Undefined until `prepare` has loaded what this event needs. */
  check(event: NostrEvent): boolean | undefined {
    return this.#wasm?.(event) ?? this.#js?.(event)
  }

  /** Downloads the JS verifier while a relay answers, and not after it. If that fails, `prepare` will find out. */
  preload(): void {
    if (this.#startsInJs && !this.#wasm) this.#preloading ??= this.#loadJs().catch(() => {})
  }

  /** Brings in wasm, unless it is blocked. Never rejects. */
  hasten(): Promise<unknown> {
    this.#loadingWasm ??= loadWasm().then(
      (check) => {
        this.#wasm = check
      },
      () => {},
    )
    return this.#loadingWasm
  }

  /** Loads the next thing that may help, and rejects if nothing that would can be loaded. */
  async prepare(): Promise<void> {
    const hadWasm = this.#wasm
    const gainsWasm = (): Promise<boolean> => this.hasten().then(() => this.#wasm !== hadWasm)
    if (!this.#startsInJs && (await gainsWasm())) return
    try {
      await this.#loadJs()
    } catch (error) {
      if (!(await gainsWasm())) throw error
    }
  }

  async #loadJs(): Promise<void> {
    this.#js = (await import('./js')).verifyInJs
  }
}
