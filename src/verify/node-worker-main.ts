/** A helper thread that is given the file of tiny-secp256k1. The build turns it into `virtual:node-worker-source`. */
import { loadNodeCheck } from './node-wasm'
import { type Port, serve } from './serve'

const { parentPort, workerData } = process.getBuiltinModule('node:worker_threads')

void serve(parentPort as unknown as Port, () => loadNodeCheck(workerData))
