/** A helper thread that carries its own wasm. The build turns it into the string in `virtual:worker-source`. */
import { type Port, serve } from './serve'
import { loadWasmCheck } from './wasm'

const port = globalThis.process?.getBuiltinModule('node:worker_threads').parentPort ?? globalThis

void serve(port as unknown as Port, loadWasmCheck)
