import type { NostrEvent } from '../protocol/event'

/** Gives `undefined` for an event that it cannot judge, which then needs the JS verifier. */
export type Check = (event: NostrEvent) => boolean | undefined

/** nostr-wasm's heap is about 1 MiB, and a character can take three bytes. */
const MAX_CHARACTERS = 250_000
// nostr-wasm reads any text as hex, so a mangled key or signature could pass for the real one.
const LOWER_HEX = /^[0-9a-f]+$/

export async function loadWasmCheck(): Promise<Check> {
  const wasm = await (await import('nostr-wasm')).initNostrWasm()
  return (event) => {
    if (!LOWER_HEX.test(event.pubkey + event.sig) || JSON.stringify(event).length > MAX_CHARACTERS) return undefined
    try {
      wasm.verifyEvent(event)
      return true
    } catch (error) {
      // Any other failure is the verifier's own, and must not cost a valid event.
      return /is invalid$/.test((error as Error).message) ? false : undefined
    }
  }
}
