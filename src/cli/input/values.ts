import { type DecodedResult, decode } from 'nostr-tools/nip19'
import { parseRelayUrl } from '../../protocol/url'
import { UsageError } from '../exit'
import { holdsSecret, type Typed, tidy, wrong } from './text'

const HEX = /^[0-9a-f]{64}$/
const MAX_KIND = 65_535
/** A file's name where its content was meant. */
export const LOOKS_LIKE_FILE = /^[^:]*\.(txt|csv|jsonl?|list)$/i

/** What an naddr names. `tag` is its form in an `a` tag. */
interface Address {
  readonly kind: number
  readonly pubkey: string
  readonly identifier: string
  readonly tag: string
}

/** The error for a secret key in the wrong place. It never shows the value. */
export function secretRefused(where: string): UsageError {
  return new UsageError(
    `${where} holds a secret key, which was not used. For an author give the public key (npub); ` +
      'to sign in, set NOSTR_SECRET_KEY or use --key-file',
  )
}

/** Lower-case hex, or what a NIP-19 code holds. */
function readCode(typed: Typed, expected: string): string | DecodedResult {
  const text = tidy(typed.text)
    .toLowerCase()
    .replace(/^(web\+)?nostr:(\/\/)?/, '')
  if (holdsSecret(text) || text.startsWith('nsec1')) throw secretRefused(typed.where)
  if (HEX.test(text)) return text
  if (/^[0-9a-f]+$/.test(text)) throw wrong(typed, `has ${text.length} hex digits, and needs 64`)
  if (LOOKS_LIKE_FILE.test(text)) throw wrong(typed, 'looks like a file: put @ before it to read it')
  if (!/^n(pub|profile|ote|event|addr)1/.test(text)) throw wrong(typed, `is not ${expected}`)
  try {
    return decode(text)
  } catch {
    throw wrong(typed, 'is mistyped or cut short: copy it again')
  }
}

function checked(hex: string, typed: Typed): string {
  if (!HEX.test(hex)) throw wrong(typed, 'holds no 32-byte value: copy it again')
  return hex
}

const NADDR_USES = 'is an naddr: -i takes it for that event, and -t a=naddr1… for those that refer to it'

/** A public key in hex, from hex, an npub or an nprofile. */
export function readPubkey(typed: Typed): string {
  const expected = 'a public key: give hex, an npub, an nprofile or name@domain'
  const code = readCode(typed, expected)
  if (typeof code === 'string') return code
  if (code.type === 'npub') return checked(code.data, typed)
  if (code.type === 'nprofile') return code.data.pubkey
  throw wrong(typed, code.type === 'naddr' ? NADDR_USES : `names an event, not ${expected}`)
}

/** An event id in hex, from hex, a note or an nevent. */
export function readId(typed: Typed): string {
  const expected = 'an event id: give hex, a note or an nevent'
  const code = readCode(typed, expected)
  if (typeof code === 'string') return code
  if (code.type === 'note') return checked(code.data, typed)
  if (code.type === 'nevent') return code.data.id
  throw wrong(typed, code.type === 'naddr' ? NADDR_USES : `is an ${code.type}, not ${expected}`)
}

/** Undefined unless the value is an naddr. */
export function readAddress(typed: Typed): Address | undefined {
  const code = /^((web\+)?nostr:(\/\/)?)?naddr1/i.test(tidy(typed.text)) ? readCode(typed, 'an address') : ''
  if (typeof code === 'string' || code.type !== 'naddr') return undefined
  const { kind, pubkey, identifier } = code.data
  return { kind, pubkey, identifier, tag: `${kind}:${pubkey}:${identifier}` }
}

/** A whole number, 0 or more. */
export function readCount(typed: Typed): number {
  const text = tidy(typed.text)
  if (!/^\d{1,15}$/.test(text)) throw wrong(typed, 'is not a whole number: use digits only')
  return Number(text)
}

/** An event kind. */
export function readKind(typed: Typed): number {
  const kind = readCount(typed)
  if (kind > MAX_KIND) throw wrong(typed, `is no kind: they run from 0 to ${MAX_KIND}`)
  return kind
}

/** A tag value as events carry it. Only the tags that point at keys, events and addresses are decoded. */
export function readTagValue(name: string, typed: Typed): string {
  if (holdsSecret(typed.text)) throw secretRefused(typed.where)
  if (/^p$/i.test(name)) return readPubkey(typed)
  const isPointer = /^[aAq]$/.test(name)
  const address = isPointer ? readAddress(typed) : undefined
  if (address) return address.tag
  if (isPointer && /^\d+:/.test(typed.text))
    return typed.text.replace(/^\d+:[0-9a-f]{64}/i, (head) => head.toLowerCase())
  return /^[eEq]$/.test(name) ? readId(typed) : typed.text
}

/** A relay URL. A bare word is refused, since it is more likely a stray value than a host to look up. */
export function readRelayUrl(typed: Typed): string {
  const { text } = typed
  if (holdsSecret(text)) throw secretRefused(typed.where)
  if (LOOKS_LIKE_FILE.test(text)) throw wrong(typed, 'looks like a file: put @ before it to read it')
  const [, code] = /^(?:nostr:)?n(pub|profile|ote|event|addr)1\w+$/i.exec(text) ?? []
  if (code) throw wrong(typed, `is no relay URL: put ${/^p/i.test(code) ? '-a' : '-i'} before it`)
  const isHostLike = /^(wss?|https?):\/\/[^/]|^localhost\b|^\[|^[\w-]+(\.[\w-]+)+(:\d+)?(\/|$)/i.test(text)
  if (!isHostLike || !parseRelayUrl(text).address)
    throw wrong(typed, 'is no relay URL, such as wss://relay.example.com')
  return text
}
