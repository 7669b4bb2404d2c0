import { advertiseNip67 } from '../server/advertise'
import type { Behaviour } from './behaviour'

/** The reply to a request for the NIP-11 document. */
interface InfoReply {
  readonly status: number
  readonly headers: Record<string, string>
  readonly body: string
  readonly delayMs: number
}

/** NIP-11: relays must accept CORS requests. */
export const CORS_HEADERS = {
  'access-control-allow-origin': '*',
  'access-control-allow-headers': '*',
  'access-control-allow-methods': 'GET, OPTIONS',
}

const HUGE_BYTES = 16 * 1024 * 1024

/** The reply to a GET with this Accept header, or `undefined` if none ever comes. */
export function infoReply(behaviour: Behaviour, accept: string): InfoReply | undefined {
  const { infoFault: fault, latencyMs = 0 } = behaviour
  const reply = (status: number, type: string, body: string): InfoReply => ({
    status,
    headers: { ...CORS_HEADERS, 'content-type': type },
    body,
    delayMs: latencyMs + (typeof fault === 'object' ? fault.delayMs : 0),
  })
  if (fault === 'never') return undefined
  if (fault === 'missing') return reply(404, 'text/plain', 'Not found')
  if (fault === 'html' || !accept.includes('application/nostr+json')) {
    return reply(200, 'text/html', '<!doctype html><title>TestRelay</title><p>Connect with a Nostr client.</p>')
  }
  const padding = fault === 'huge' ? { description: 'x'.repeat(HUGE_BYTES) } : {}
  return reply(200, 'application/nostr+json', JSON.stringify({ ...defaults(behaviour), ...behaviour.info, ...padding }))
}

function defaults({ hints, auth, privateKinds, count, ignoresFields, negentropy }: Behaviour): object {
  const nips = [1, 11]
  if (auth || privateKinds) nips.push(42)
  if (count !== 'refused' && count !== 'silent') nips.push(45)
  if (!ignoresFields?.includes('search')) nips.push(50)
  if (negentropy === 'answers' || negentropy === 'capped') nips.push(77)
  const info = { name: 'TestRelay', supported_nips: nips }
  return hints === false ? info : advertiseNip67(info)
}
