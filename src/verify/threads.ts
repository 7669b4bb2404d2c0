import source from 'virtual:worker-source'
import { type Helper, startHelper } from './helper'

const MAX_THREADS = 8

/** One worker for each spare core. Built-ins are fetched at run time, where no bundler sees them. */
export function startThreads(): Promise<Helper>[] {
  const { Worker } = process.getBuiltinModule('node:worker_threads')
  const spareCores = process.getBuiltinModule('node:os').availableParallelism() - 1
  return Array.from({ length: Math.min(spareCores, MAX_THREADS) }, () =>
    startHelper((onMessage, onDeath) => {
      // The host's flags, such as a loader or --input-type, are not meant for this script.
      const worker = new Worker(source, { eval: true, execArgv: [], env: {} })
      worker.on('message', onMessage).on('error', onDeath).on('exit', onDeath).unref()
      return {
        post: (message) => worker.postMessage(message),
        terminate: () => void worker.terminate(),
        setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
      }
    }),
  )
}
