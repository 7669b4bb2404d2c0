/** The program of a helper thread. The build turns it into the string in `worker-source`. */
import type { NostrEvent } from '../protocol/event'
import { loadWasmCheck } from './wasm'

interface Port {
  onmessage: ((message: { data: string }) => void) | null
  postMessage(message: unknown): void
}

const port = (globalThis.process?.getBuiltinModule('node:worker_threads').parentPort ?? globalThis) as unknown as Port

loadWasmCheck().then(
  (check) => {
    port.onmessage = ({ data }) => port.postMessage((JSON.parse(data) as NostrEvent[]).map(check))
    port.postMessage('ready')
  },
  () => port.postMessage('failed'),
)
