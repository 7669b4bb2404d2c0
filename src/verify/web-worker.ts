import { checkOptions } from '../protocol/mistake'
import { type Helper, startHelper } from './helper'
import { Scheduler } from './scheduler'
import type { Verifier } from './verifier'

/** Options for {@link workerVerifier}. */
export interface WorkerVerifierOptions {
  /** How many Web Workers to start. By default one for each spare core, from 1 to 4. */
  readonly workers?: number
}

async function startWebWorker(): Promise<Helper> {
  const { default: source } = await import('virtual:worker-source')
  const url = URL.createObjectURL(new Blob([source], { type: 'text/javascript' }))
  return startHelper((onMessage, onDeath) => {
    const worker = new Worker(url)
    worker.onmessage = ({ data }) => onMessage(data)
    worker.onerror = onDeath
    return { post: (message) => worker.postMessage(message), terminate: () => worker.terminate() }
  }).finally(() => URL.revokeObjectURL(url))
}

/**
 * Verifies signatures in Web Workers: `new RelayPool({ verify: workerVerifier() })`. It needs no bundler set-up.
 * Workers start once there is more to verify than a first screen, and stop when idle. Until then, and where they cannot
 * run, as on a server or under a CSP without `worker-src blob:`, events are verified on the main thread.
 */
export function workerVerifier(options: WorkerVerifierOptions = {}): Verifier {
  // Passed as `verify` without being called, it is given events, and must not seem to accept them.
  checkOptions(options, [], ['workers'])
  const { workers } = options
  return new Scheduler(async () => {
    const length = workers ?? Math.max(1, Math.min(navigator.hardwareConcurrency - 1, 4))
    return typeof Worker === 'undefined' ? [] : Array.from({ length }, startWebWorker)
  }, 'instead')
}
