import type { NostrEvent } from '../protocol/event'
import type { Check } from './check'

export interface Port {
  onmessage: ((message: { data: string }) => void) | null
  postMessage(message: unknown): void
}

/** A helper thread's side of the talk with `startHelper`. */
export async function serve(port: Port, load: () => Check | Promise<Check>): Promise<void> {
  try {
    const check = await load()
    port.onmessage = ({ data }) => port.postMessage((JSON.parse(data) as NostrEvent[]).map(check))
    port.postMessage('ready')
  } catch {
    port.postMessage('failed')
  }
}
