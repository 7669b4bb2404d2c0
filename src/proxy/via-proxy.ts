import { once } from 'node:events'
import { type ClientRequestArgs, request as http, type IncomingMessage } from 'node:http'
import { request as https } from 'node:https'
import { addAbortSignal, type Duplex } from 'node:stream'
import { WebSocket } from 'ws'
import { mistake } from '../protocol/mistake'
import type { Fetch, WebSocketConstructor } from '../protocol/transport'
import { type ProxyAddress, readProxyAddress } from './address'
import { openTunnel } from './tunnel'

const WITHOUT_BODY = [204, 205, 304]

/** With this option and no `agent`, Node's HTTP client dials nothing itself. */
function through(
  proxy: ProxyAddress,
  url: URL,
  signal: AbortSignal | undefined,
): Pick<ClientRequestArgs, 'createConnection'> {
  return {
    createConnection(_, done: (error: Error | null, socket: Duplex) => void) {
      openTunnel(proxy, url, signal).then((socket) => done(null, socket), done as (error: Error) => void)
      return undefined
    },
  }
}

/** A GET that follows no redirect, which is all that NIP-11 and NIP-05 need. */
async function get(proxy: ProxyAddress, url: URL, init: RequestInit): Promise<Response> {
  if (init.body || (init.method ?? 'GET').toUpperCase() !== 'GET') throw mistake("a proxy's fetch", 'can only GET')
  const signal = init.signal ?? undefined
  const [request, defaultPort] = url.protocol === 'https:' ? [https, 443] : [http, 80]
  const headers: Record<string, string> = {}
  new Headers(init.headers).forEach((value, name) => {
    headers[name] = value
  })
  const asking = request(url, { ...through(proxy, url, signal), defaultPort, headers, signal })
  // After the answer has begun, an error also reaches whoever reads the body.
  const [answer] = (await once(asking.on('error', () => {}).end(), 'response')) as [IncomingMessage]
  const { statusCode: status = 0, headersDistinct } = answer
  const hasBody = !WITHOUT_BODY.includes(status)
  if (!hasBody) answer.destroy()
  // A body with no stated length would otherwise seem to have ended.
  else if (signal) addAbortSignal(signal, answer)
  // Node's Response reads any async iterable.
  return new Response(hasBody ? (answer as unknown as BodyInit) : null, {
    status,
    headers: Object.entries(headersDistinct).map(([name, values = []]): [string, string] => [name, values.join(', ')]),
  })
}

/**
 * A `WebSocket` and a `fetch` that reach every relay through a SOCKS or HTTP proxy, which also resolves the names. If
 * the proxy fails, the relay is `unreachable`: nothing is dialled directly. Node only.
 *
 * @example
 * new RelayPool({ ...viaProxy('socks5://127.0.0.1:9050') })
 */
export function viaProxy(url: string | URL): { WebSocket: WebSocketConstructor; fetch: Fetch } {
  // They imitate Node's HTTP client, and one that overlooked `createConnection` would connect directly.
  if (process.versions.bun || process.versions.deno) throw mistake('the proxy', 'needs Node: run this with node')
  const proxy = readProxyAddress(url)
  class ProxiedSocket extends WebSocket {
    constructor(address: string, protocols?: string[], options?: ClientRequestArgs) {
      const abort = new AbortController()
      super(address, protocols, { ...options, ...through(proxy, new URL(address), abort.signal) })
      this.once('close', () => abort.abort())
    }
  }
  return { WebSocket: ProxiedSocket, fetch: async (address, init = {}) => get(proxy, new URL(address), init) }
}
