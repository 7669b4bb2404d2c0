import type { NostrEvent } from '../protocol/event'

/** Gives `undefined` for an event that it cannot judge, which then needs the JS verifier. */
export type Check = (event: NostrEvent) => boolean | undefined

const KEY = /^[0-9a-f]{64}$/
const SIGNATURE = /^[0-9a-f]{128}$/

/** Decoders differ on what is not plain hex. Such events are left to the JS verifier, so that all engines agree. */
export function isPlainHex({ id, pubkey, sig }: NostrEvent): boolean {
  return KEY.test(id) && KEY.test(pubkey) && SIGNATURE.test(sig)
}
