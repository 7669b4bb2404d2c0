import { fileURLToPath } from 'node:url'
import { buildSync } from 'esbuild'

/** The module that `src/verify/worker-source.d.ts` declares. Both the build and the tests supply it. */
export const WORKER_SOURCE_ID = 'virtual:worker-source'

export function workerSourceModule(): string {
  const { outputFiles } = buildSync({
    entryPoints: [fileURLToPath(new URL('../src/verify/worker-main.ts', import.meta.url))],
    bundle: true,
    minify: true,
    target: 'es2022',
    write: false,
    banner: { js: '/*! Includes nostr-wasm and libsecp256k1, both under the MIT licence. */' },
  })
  return `export default ${JSON.stringify(outputFiles[0]?.text)}`
}
