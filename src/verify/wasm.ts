import { type Check, isPlainHex } from './check'

/** nostr-wasm's heap is about 1 MiB, and a character can take three bytes. */
const MAX_CHARACTERS = 250_000

export async function loadWasmCheck(): Promise<Check> {
  const wasm = await (await import('nostr-wasm')).initNostrWasm()
  return (event) => {
    if (!isPlainHex(event) || JSON.stringify(event).length > MAX_CHARACTERS) return undefined
    try {
      wasm.verifyEvent(event)
      return true
    } catch (error) {
      // Any other failure is the verifier's own, and must not cost a valid event.
      return /is invalid$/.test((error as Error).message) ? false : undefined
    }
  }
}
