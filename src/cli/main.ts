#!/usr/bin/env node
import { CommanderError } from 'commander'
import { causeOf, EXIT, UsageError } from './exit'
import { holdsSecret, withoutSecrets } from './input/text'
import { secretRefused } from './input/values'
import { createProgram } from './program'
import { clean } from './views/text'

function explain(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage
  const message = causeOf(error)
  process.stderr.write(`rx-eose: ${clean(withoutSecrets(message.replace(/^rx-eose: /, '')))}\n`)
  // The library throws only for its caller's mistakes, which here are the user's.
  return error instanceof UsageError || message.startsWith('rx-eose: ') ? EXIT.usage : EXIT.failure
}

async function run(argv: readonly string[]): Promise<number> {
  // Before parsing, so that no message can quote it.
  if (argv.some(holdsSecret)) throw secretRefused('an argument')
  let code: number = EXIT.failure
  await createProgram((result) => {
    code = result
  }).parseAsync(argv, { from: 'user' })
  return code
}

// A failed write to stdout is handled by its callback, and one to stderr must not stop a fetch.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
// Node would exit with 1, which means `found`.
process.on('uncaughtException', (error) => process.exit(explain(error)))
process.exitCode = EXIT.failure
void run(process.argv.slice(2))
  .catch(explain)
  .then((code) => {
    process.exitCode = code
  })
