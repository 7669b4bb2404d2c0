import { isEvent, isRecord, type NostrEvent } from './event'
import { type Hint, readHints } from './hints'

/**
 * A frame from a relay, parsed and checked for shape. Signatures are not verified at this level.
 * `id` is the subscription's, or in an OK the event's.
 */
export type RelayMessage =
  | { readonly type: 'EVENT'; readonly id: string; readonly event: NostrEvent }
  | { readonly type: 'EOSE'; readonly id: string; readonly hints: readonly Hint[] }
  | { readonly type: 'CLOSED' | 'NEG-ERR'; readonly id: string; readonly reason: string }
  | { readonly type: 'OK'; readonly id: string; readonly accepted: boolean; readonly reason: string }
  | { readonly type: 'COUNT'; readonly id: string; readonly count: number; readonly approximate: boolean }
  | { readonly type: 'NEG-MSG'; readonly id: string; readonly payload: string }
  | { readonly type: 'NOTICE'; readonly text: string }
  | { readonly type: 'AUTH'; readonly challenge: string }
  /** Anything else. `id` is set for an EVENT that holds no event, which may still have taken a place on a page. */
  | { readonly type: 'invalid'; readonly id?: string }

const INVALID: RelayMessage = { type: 'invalid' }
const MAX_TEXT_LENGTH = 500

/** Relay text ends up in logs and terminals, so it is cut short and loses its control characters. */
function plainText(value: unknown): string {
  return typeof value === 'string' ? value.slice(0, MAX_TEXT_LENGTH).replace(/\p{Cc}/gu, ' ') : ''
}

/** Undefined for text that is no JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** Never throws, whatever the frame holds. */
export function parseMessage(frame: string): RelayMessage {
  const parsed = parseJson(frame)
  if (!Array.isArray(parsed) || typeof parsed[1] !== 'string') return INVALID
  const [type, id, body, extra] = parsed as [unknown, string, unknown, unknown]
  switch (type) {
    case 'EVENT': {
      if (!isEvent(body)) return { type: 'invalid', id }
      // Other fields are not signed, and can be nested deeply enough to overflow whoever serialises the event.
      const { pubkey, created_at, kind, tags, content, sig } = body
      return { type, id, event: { id: body.id, pubkey, created_at, kind, tags, content, sig } }
    }
    case 'EOSE':
      return { type, id, hints: readHints(body) }
    case 'CLOSED':
    case 'NEG-ERR':
      // A reason that is no string must not pass for the empty reason, which can mean success.
      return { type, id, reason: typeof (body ?? '') === 'string' ? plainText(body) : 'error' }
    case 'OK':
      return { type, id, accepted: body === true, reason: plainText(extra) }
    case 'COUNT':
      // `limited` is strfry's word for a count that stopped at its cap.
      return isRecord(body) && Number.isSafeInteger(body.count)
        ? { type, id, count: body.count as number, approximate: body.approximate === true || body.limited === true }
        : INVALID
    case 'NEG-MSG':
      return typeof body === 'string' ? { type, id, payload: body } : INVALID
    case 'NOTICE':
      return { type, text: plainText(id) }
    case 'AUTH':
      return { type, challenge: id }
    default:
      return INVALID
  }
}
