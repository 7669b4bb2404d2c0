import nodeSource from 'virtual:node-worker-source'
import { type Helper, startHelper } from './helper'
import { findSecp256k1 } from './node-wasm'

const MAX_THREADS = 8

/** One worker for each spare core. Built-ins are fetched at run time, where no bundler sees them. */
export function startThreads(): Promise<Helper>[] {
  const { Worker } = process.getBuiltinModule('node:worker_threads')
  const spareCores = process.getBuiltinModule('node:os').availableParallelism() - 1
  const workerData = findSecp256k1()
  return Array.from({ length: Math.min(spareCores, MAX_THREADS) }, async () => {
    // An `import()` takes many turns of the event loop, and while pages pour in each turn is long.
    const source = workerData ? nodeSource : (await import('virtual:worker-source')).default
    return startHelper((onMessage, onDeath) => {
      // The host's flags, such as a loader or --input-type, are not meant for this script.
      const worker = new Worker(source, { eval: true, execArgv: [], env: {}, workerData })
      worker.on('message', onMessage).on('error', onDeath).on('exit', onDeath).unref()
      return {
        post: (message) => worker.postMessage(message),
        terminate: () => void worker.terminate(),
        setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
      }
    })
  })
}
