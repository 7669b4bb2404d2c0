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

/** The signer for NIP-42, from a file or else from the environment. No error shows the key, or the file's name. */
export function readSigner(keyFile: string | undefined, variable: string | undefined): Signer | undefined {
  if (keyFile === undefined && !variable) return undefined
  const where = keyFile === undefined ? 'NOSTR_SECRET_KEY' : 'the --key-file'
  const lines = (keyFile === undefined ? (variable ?? '') : readText(keyFile, where)).split('\n').map(tidy)
  const text = lines
    .filter((line) => line && !line.startsWith('#'))
    .join('\n')
    .toLowerCase()
    .replace(/^nostr:/, '')
  if (text.startsWith('ncryptsec1'))
    throw new UsageError(`${where} holds an encrypted key: decrypt it to an nsec first`)
  const key = toSecretKey(text)
  if (!key) throw new UsageError(`${where} must hold one secret key, as an nsec or 64 hex digits`)
  return { signEvent: (template) => finalizeEvent(template, key) }
}
