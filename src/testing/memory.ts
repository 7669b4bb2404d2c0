import type { Fetch, WebSocketConstructor } from '../protocol/transport'
import type { Core } from './core'
import { infoReply } from './info'
import { MemorySocket } from './memory-socket'
import { TestRelay } from './test-relay'

/**
 * A `WebSocket` and a `fetch` that reach these relays at their `url`, and nothing else: no network is used.
 * The array is read at each connect, so relays can be added to it later.
 */
export function inMemory(relays: readonly TestRelay[]): { WebSocket: WebSocketConstructor; fetch: Fetch } {
  const find = (url: string): Core | undefined => {
    const address = addressOf(url)
    const relay = relays.find((candidate) => addressOf(candidate.url) === address)
    return relay && TestRelay.coreOf(relay)
  }
  return {
    WebSocket: class extends MemorySocket {
      constructor(url: string) {
        super(url, find(url))
      }
    },
    fetch: async (url, init) => fetchInfo(find(url), init),
  }
}

/** Leaves out the scheme, since NIP-11 is served over HTTP at the socket's address. */
function addressOf(url: string): string {
  const { host, pathname } = new URL(url)
  return host + pathname.replace(/\/$/, '')
}

function fetchInfo(core: Core | undefined, { signal, headers }: RequestInit = {}): Promise<Response> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    if (!core || core.down) throw new TypeError('fetch failed')
    core.totals.infoRequests++
    const reply = infoReply(core.behaviour, new Headers(headers).get('accept') ?? '')
    const cancel = core.hold(
      reply?.delayMs ?? Infinity,
      () => resolve(new Response(reply?.body, reply)),
      () => reject(new TypeError('fetch failed')),
    )
    signal?.addEventListener('abort', () => {
      cancel()
      reject(signal.reason)
    })
  })
}
