/** Vitest's global setup: end-to-end tests run the built package, so `dist/` has to match the source. */
import { execFileSync } from 'node:child_process'
import { readdirSync, rmSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { TestProject } from 'vitest/node'

const root = fileURLToPath(new URL('..', import.meta.url))
const INPUTS = [
  'package.json',
  'package-lock.json',
  'tsconfig.json',
  'tsup.config.ts',
  'scripts/nip77-only.ts',
  'scripts/worker-source.ts',
]
const OUTPUTS = ['dist/index.js', 'dist/index.cjs', 'dist/browser/index.js', 'dist/cli.js']

const changedAt = (path: string): number => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

/** Folders count too, since that is where a deleted file shows. */
function isFresh(): boolean {
  const sources = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' }).map((path) => join('src', path))
  return Math.min(...OUTPUTS.map(changedAt)) > Math.max(...['src', ...sources, ...INPUTS].map(changedAt))
}

/** A fresh build is left alone, with its type declarations. A new one skips them, since they are slow. */
function build(): void {
  if (isFresh()) return
  rmSync(join(root, 'dist'), { recursive: true, force: true })
  const tsup = createRequire(import.meta.url).resolve('tsup/dist/cli-default.js')
  execFileSync(process.execPath, [tsup, '--no-dts'], { cwd: root, stdio: 'pipe' })
}

export default function setUp(project: TestProject): void {
  build()
  project.onTestsRerun(build)
}
