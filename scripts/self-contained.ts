import { readFile } from 'node:fs/promises'
import { dirname, relative, resolve } from 'node:path'
import type { Plugin } from 'esbuild'

const COPY = 'copy'

/**
 * Gives a lazily loaded module its own copy of the source files that it imports, which must hold no state. Shared,
 * they would become a chunk of their own, which costs every visitor a request and compresses worse.
 */
export function selfContained(lazyModule: RegExp): Plugin {
  return {
    name: 'self-contained',
    setup(build) {
      build.onResolve({ filter: /^\./ }, ({ path, importer, namespace, resolveDir }) => {
        if (namespace !== COPY && !lazyModule.test(importer)) return undefined
        // The path appears in the output, so it must not depend on where the project is checked out.
        return { path: relative('.', resolve(resolveDir, `${path}.ts`)), namespace: COPY, sideEffects: false }
      })
      build.onLoad({ filter: /./, namespace: COPY }, async ({ path }) => ({
        contents: await readFile(path),
        loader: 'ts',
        resolveDir: dirname(resolve(path)),
      }))
    },
  }
}
