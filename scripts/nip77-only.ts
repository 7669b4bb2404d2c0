import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Plugin } from 'esbuild'

/**
 * nostr-tools ships NIP-77 as a file of its own, but exports it only from its root, which bundlers cannot shake.
 * This builds that one file into the chunk that needs it, so that an application's bundle gets none of the rest.
 */
export const nip77Only: Plugin = {
  name: 'nip77-only',
  setup(build) {
    build.onResolve({ filter: /^nostr-tools$/ }, () => ({ path: 'nostr-tools', namespace: 'nip77' }))
    build.onLoad({ filter: /./, namespace: 'nip77' }, () => ({
      resolveDir: dirname(fileURLToPath(import.meta.resolve('nostr-tools'))),
      contents: `/*! Includes NIP-77 from nostr-tools (Unlicense) and SHA-256 from @noble/hashes (MIT, Paul Miller). */
        import { Negentropy, NegentropyStorageVector } from './nip77.js'
        export const nip77 = { Negentropy, NegentropyStorageVector }`,
    }))
  },
}
