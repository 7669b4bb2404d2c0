/** NIP-05 names, which stand for public keys. */
import { existsSync } from 'node:fs'
import { npubEncode } from 'nostr-tools/nip19'
import { defer, from, lastValueFrom, mergeMap, toArray } from 'rxjs'
import type { PoolOptions } from '../../index'
import { isRecord } from '../../protocol/event'
import { parseJson } from '../../protocol/messages'
import { parseRelayUrl } from '../../protocol/url'
import { causeOf } from '../exit'
import { type Draft, toFilters } from './filters'
import { holdsSecret, type Typed, tidy, wrong } from './text'
import { LOOKS_LIKE_FILE } from './values'

const KEY_FIELDS = ['authors', '#p', '#P']
const NAME = /^(?:([\w.+-]+)@)?((?:[\p{L}\p{N}-]+\.)+\p{L}[\p{L}\p{N}-]+|(?<=@)(?:localhost|127\.0\.0\.1))(:\d+)?$/u
/** Some servers list all their users, whichever name is asked for. */
const MAX_BYTES = 8 * 2 ** 20
const AT_A_TIME = 8

/** As `name@domain`, if the text is a name. A bare domain is `_@domain`, unless it is more likely a file. */
function nameOf({ text }: Typed): string | undefined {
  const [, local, domain, port = ''] = NAME.exec(tidy(text).replace(/^nostr:/i, '')) ?? []
  if (!domain || holdsSecret(text) || (!local && (LOOKS_LIKE_FILE.test(text) || existsSync(text)))) return undefined
  return `${local ?? '_'}@${domain}${port}`.toLowerCase()
}

function withKeys(drafts: readonly Draft[], keyOf: (name: string, typed: Typed) => string): Draft[] {
  const replaced = (typed: Typed): Typed => {
    const name = nameOf(typed)
    return name ? { ...typed, text: keyOf(name, typed) } : typed
  }
  return drafts.map(
    (draft) =>
      new Map([...draft].map(([field, values]) => [field, KEY_FIELDS.includes(field) ? values.map(replaced) : values])),
  )
}

/** Throws for any mistake that can be found without asking a server, and gives the names that are left to look up. */
export function checkDrafts(drafts: readonly Draft[], now: number): Map<string, Typed> {
  const names = new Map<string, Typed>()
  const standIn = (name: string, typed: Typed): string => {
    names.set(name, typed)
    return '0'.repeat(64)
  }
  toFilters(withKeys(drafts, standIn), { since: now, until: now })
  return names
}

/** Undefined if the server has no such document. */
async function download(url: string, { fetch = globalThis.fetch, timeoutMs = 10_000 }: PoolOptions): Promise<unknown> {
  const abort = new AbortController()
  const timer = setTimeout(() => abort.abort(), timeoutMs)
  try {
    const { status, ok, body } = await fetch(url, { signal: abort.signal, redirect: 'manual' })
    if (status === 404) return undefined
    if (!ok) throw new Error(`it answered ${status}${status < 400 ? ', a redirect, which NIP-05 forbids' : ''}`)
    const chunks: Uint8Array[] = []
    let bytes = 0
    for await (const chunk of (body ?? []) as unknown as AsyncIterable<Uint8Array>) {
      chunks.push(chunk)
      bytes += chunk.length
      if (bytes > MAX_BYTES) throw new Error(`its answer is over ${MAX_BYTES / 2 ** 20} MiB`)
    }
    return parseJson(new TextDecoder().decode(Buffer.concat(chunks)))
  } catch (error) {
    throw abort.signal.aborted ? new Error(`no answer within ${timeoutMs} ms`) : ((error as Error).cause ?? error)
  } finally {
    clearTimeout(timer)
    abort.abort()
  }
}

async function lookUp(name: string, typed: Typed, options: PoolOptions): Promise<string> {
  const [local = '', domain = ''] = name.split('@')
  // As for a relay with no scheme, only loopback goes without TLS.
  const site = parseRelayUrl(domain).address?.replace('ws', 'http')
  if (!site) throw wrong(typed, 'has no valid domain')
  const url = `${site}.well-known/nostr.json?name=${encodeURIComponent(local)}`
  const document = await download(url, options).catch((error) => {
    throw new Error(`cannot look up ${name} (NIP-05): ${causeOf(error)}`)
  })
  const names = isRecord(document) && isRecord(document.names) ? document.names : {}
  const key = names[local] ?? Object.entries(names).find(([listed]) => listed.toLowerCase() === local)?.[1]
  if (typeof key === 'string' && /^[0-9a-f]{64}$/i.test(key)) return key.toLowerCase()
  throw wrong(typed, `has no public key at ${domain} (NIP-05): check the name, or give an npub`)
}

/** Puts keys in place of names, and says which. It asks by the pool's `fetch`, and so through its proxy. */
export async function resolveNames(
  drafts: readonly Draft[],
  now: number,
  options: PoolOptions,
  say: (note: string) => void,
): Promise<Draft[]> {
  const found = from(checkDrafts(drafts, now)).pipe(
    mergeMap(([name, typed]) => defer(async () => [name, await lookUp(name, typed, options)] as const), AT_A_TIME),
    toArray(),
  )
  const keys = new Map(await lastValueFrom(found))
  for (const [name, key] of keys) say(`${name} is ${npubEncode(key)}`)
  return withKeys(drafts, (name) => keys.get(name) ?? name)
}
