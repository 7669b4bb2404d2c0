// Measures what a browser downloads before `pool.query` can run, and fails if that is over the budget.
import { gzipSync } from 'node:zlib'
import { build } from 'esbuild'

const BUDGET_BYTES = 31_000
/** The JS verifier is downloaded only where wasm is blocked, or for a very large event. */
const BUDGET_WITH_JS_VERIFIER_BYTES = 42_000

const { metafile, outputFiles } = await build({
  stdin: {
    contents: "import { RelayPool } from 'rx-eose'; new RelayPool().query([], {}).subscribe()",
    resolveDir: import.meta.dirname,
  },
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  platform: 'browser',
  external: ['rxjs'],
  outdir: 'out',
  write: false,
  metafile: true,
})

const { outputs } = metafile
const gzipped = (path) => gzipSync(outputFiles.find((file) => file.path.endsWith(path)).contents, { level: 9 }).length
const upFront = new Set(['out/stdin.js'])
for (const path of upFront) {
  for (const { kind, external, path: imported } of outputs[path].imports) {
    if (kind === 'import-statement' && !external) upFront.add(imported)
  }
}
for (const path of Object.keys(outputs)) {
  console.log(`${String(gzipped(path)).padStart(7)} B  ${upFront.has(path) ? 'up front' : 'on demand'}  ${path}`)
}
const total = [...upFront].reduce((sum, path) => sum + gzipped(path), 0)
console.log(`${total} B gzipped up front, of a budget of ${BUDGET_BYTES}`)
const withVerifier = total + gzipped(Object.keys(outputs).find((path) => path.startsWith('out/js-')))
console.log(`${withVerifier} B with the JS verifier, of a budget of ${BUDGET_WITH_JS_VERIFIER_BYTES}`)

const nodeOnly = Object.keys(metafile.inputs).filter((path) => /node_modules\/ws\/|threads/.test(path))
if (nodeOnly.length > 0) console.error(`Node-only code in the browser build: ${nodeOnly.join(', ')}`)
process.exitCode = total > BUDGET_BYTES || withVerifier > BUDGET_WITH_JS_VERIFIER_BYTES || nodeOnly.length > 0 ? 1 : 0
