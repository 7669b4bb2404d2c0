import { decode } from 'nostr-tools/nip19'
import { finalizeEvent, getPublicKey } from 'nostr-tools/pure'
import { hexToBytes } from 'nostr-tools/utils'
import type { Signer } from '../../index'
import { UsageError } from '../exit'
import { readText, tidy } from './text'

function toSecretKey(text: string): Uint8Array | undefined {
  try {
    const code = text.startsWith('nsec1') ? decode(text) : undefined
    const key = code?.type === 'nsec' ? code.data : hexToBytes(text)
    getPublicKey(key)
    return key
  } catch {
    // These errors quote their input.
    return undefined
  }
}

/** The signer for a key as it is typed or saved, or what is wrong with it. */
function toSigner(given: string, where: string): Signer | UsageError {
  const text = given
    .split('\n')
    .map(tidy)
    .filter((line) => line && !line.startsWith('#'))
    .join('\n')
    .toLowerCase()
    .replace(/^nostr:/, '')
  if (text.startsWith('ncryptsec1'))
    return new UsageError(`${where} holds an encrypted key: decrypt it to an nsec first`)
  const key = toSecretKey(text)
  if (!key) return new UsageError(`${where} must hold one secret key, as an nsec or 64 hex digits`)
  return { signEvent: (template) => finalizeEvent(template, key), getPublicKey: () => getPublicKey(key) }
}

/**
 * The signer for NIP-42, from a file or else from the environment. Other tools keep a bunker URL or an encrypted key
 * in that variable, so unless `isNeeded`, its fault is told only when a relay asks for a sign-in. No error shows the
 * key, or the file's name.
 */
export function readSigner(
  keyFile: string | undefined,
  variable: string | undefined,
  isNeeded = false,
): Signer | undefined {
  if (keyFile === undefined && !variable) return undefined
  const where = keyFile === undefined ? 'NOSTR_SECRET_KEY' : 'the --key-file'
  const signer = toSigner(keyFile === undefined ? (variable ?? '') : readText(keyFile, where), where)
  if (!(signer instanceof UsageError)) return signer
  if (isNeeded || keyFile !== undefined) throw signer
  return { signEvent: () => Promise.reject(signer) }
}
