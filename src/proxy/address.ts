import { mistake } from '../protocol/mistake'

/** One end of a connection. An IPv6 `host` has no brackets. */
export interface Endpoint {
  readonly host: string
  readonly port: number
}

export interface ProxyAddress extends Endpoint {
  readonly protocol: 'socks4' | 'socks5' | 'http' | 'https'
  readonly username: string
  readonly password: string
}

/** curl looks names up locally for `socks4` and `socks5`. That would tell the resolver every relay, so we never do. */
const SCHEMES: Readonly<Record<string, readonly [ProxyAddress['protocol'], port: number]>> = {
  'socks:': ['socks5', 1080],
  'socks5:': ['socks5', 1080],
  'socks5h:': ['socks5', 1080],
  'socks4:': ['socks4', 1080],
  'socks4a:': ['socks4', 1080],
  'http:': ['http', 80],
  'https:': ['https', 443],
}

export function endpointOf({ hostname, port }: URL, defaultPort: number): Endpoint {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: port ? Number(port) : defaultPort }
}

/** No error quotes the URL, which may hold a password. */
export function readProxyAddress(input: string | URL): ProxyAddress {
  const url = URL.canParse(input) ? new URL(input) : undefined
  const scheme = url && SCHEMES[url.protocol]
  if (!url?.hostname || !scheme)
    throw mistake('the proxy', 'must be a SOCKS or HTTP URL, such as socks5://127.0.0.1:9050 or http://127.0.0.1:3128')
  const escapes = mistake('the proxy', 'must end at its port: in a password, write / ? # % as %2F %3F %23 %25')
  if (url.pathname.length > 1 || url.search || url.hash) throw escapes
  try {
    const [username, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)]
    return { protocol: scheme[0], ...endpointOf(url, scheme[1]), username, password }
  } catch {
    throw escapes
  }
}
