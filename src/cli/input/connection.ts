import type { AuthPolicy, PoolOptions } from '../../index'
import { viaProxy } from '../../proxy/via-proxy'
import { UsageError } from '../exit'
import { readSigner } from './key'
import { readList, tidy, wrong } from './text'
import { readDuration } from './times'
import { readRelayUrl } from './values'

/** The flags that say how to talk to relays. */
export interface ConnectionFlags {
  readonly keyFile?: string
  readonly auth: AuthPolicy
  readonly timeout: string
  readonly proxy?: string
  readonly verify?: boolean
}

const MAX_TIMEOUT_SECONDS = 3600

/** Relay URLs from arguments and `@FILE`s. */
export function readUrls(given: readonly string[], where = 'relay'): string[] {
  return readList(given, where).map(readRelayUrl)
}

/** What a bug report needs to know of these flags. */
export function settingsOf({ auth, timeout, verify = true, proxy }: ConnectionFlags): object {
  return { auth, timeout, verify, hasProxy: proxy !== undefined }
}

/** The pool's options, with the key and the proxy if they are given. */
export function readPoolOptions({ keyFile, auth, timeout, proxy, verify = true }: ConnectionFlags): PoolOptions {
  const typed = { text: timeout, where: '--timeout' }
  const seconds = readDuration(typed)
  if (seconds <= 0 || seconds > MAX_TIMEOUT_SECONDS)
    throw wrong(typed, `must be above 0 and at most ${MAX_TIMEOUT_SECONDS} seconds`)
  const signer = readSigner(keyFile, process.env.NOSTR_SECRET_KEY, auth === 'eager')
  if (auth === 'eager' && !signer)
    throw new UsageError('--auth eager needs a key: set NOSTR_SECRET_KEY or use --key-file')
  return { signer, auth, verify, timeoutMs: seconds * 1000, ...(proxy !== undefined && viaProxy(tidy(proxy))) }
}
