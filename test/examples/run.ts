import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { TestRelay, type TestRelayOptions } from 'rx-eose/testing'
import { onTestFinished } from 'vitest'

/** Loading tsx into Node itself leaves no wrapper process between the test and the example. */
function nodeArguments(example: string, args: readonly string[]): string[] {
  return ['--import', 'tsx', fileURLToPath(new URL(`../../examples/${example}/main.ts`, import.meta.url)), ...args]
}

/** Rejects unless the example exits by itself, with status 0. */
export function runExample(example: string, args: readonly string[]): Promise<{ stdout: string; stderr: string }> {
  const running = promisify(execFile)(process.execPath, nodeArguments(example, args))
  onTestFinished(() => void running.child.kill('SIGKILL'))
  return running
}

export function startExample(example: string, args: readonly string[], env: NodeJS.ProcessEnv): ChildProcess {
  const child = spawn(process.execPath, nodeArguments(example, args), {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  return child
}

export async function listening(options: TestRelayOptions): Promise<TestRelay> {
  const relay = new TestRelay(options)
  await relay.listen()
  onTestFinished(() => relay.close())
  return relay
}
