import type { Check } from './check'
import { findSecp256k1, loadNodeCheck } from './node-wasm'

/** Set by the build. The browser build leaves out what only Node can run. */
declare const FOR_BROWSERS: boolean

export function isNode(): boolean {
  return !FOR_BROWSERS && typeof process !== 'undefined'
}

/** The fastest check that can run here. */
export async function loadWasm(): Promise<Check> {
  if (!FOR_BROWSERS) {
    try {
      const file = findSecp256k1()
      if (file) return loadNodeCheck(file)
    } catch {
      // nostr-wasm needs no files, and gives the same verdicts.
    }
  }
  return (await import('./wasm')).loadWasmCheck()
}
