import { type RelayInfo, readInfo } from '../protocol/info'
import type { Settings } from './settings'
import { within } from './time'

const MAX_INFO_BYTES = 2 ** 20

async function download(address: string, { fetch }: Settings, signal: AbortSignal): Promise<RelayInfo | undefined> {
  const headers = { Accept: 'application/nostr+json' }
  // A redirect could lead a stranger's URL to a private address.
  const response = await fetch(address.replace('ws', 'http'), { headers, signal, redirect: 'error' })
  const reader = response.ok ? response.body?.getReader() : undefined
  const decoder = new TextDecoder()
  let text = ''
  while (reader && text.length <= MAX_INFO_BYTES) {
    const { done, value } = await reader.read()
    if (done) return readInfo(JSON.parse(text))
    text += decoder.decode(value, { stream: true })
  }
  return undefined
}

/** A relay's NIP-11 document, or undefined if it has none that can be read in time. Never rejects. */
export function fetchInfo(address: string, settings: Settings, abort: AbortController): Promise<RelayInfo | undefined> {
  const aborted = new Promise<undefined>((resolve) => abort.signal.addEventListener('abort', () => resolve(undefined)))
  return within(settings.timeoutMs, Promise.race([download(address, settings, abort.signal), aborted]))
    .catch(() => undefined)
    .finally(() => abort.abort())
}
