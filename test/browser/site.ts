import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { extname } from 'node:path'
import { onTestFinished } from 'vitest'

/** Contents by file name. */
export type Files = Readonly<Record<string, string | Uint8Array>>

const BASE = "default-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self' ws: http:"
export const CSP = {
  permissive: `${BASE}; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self' blob:`,
  withEval: `${BASE}; script-src 'self' 'unsafe-eval'`,
  noWasm: `${BASE}; script-src 'self'; worker-src 'self' blob:`,
  noWorker: `${BASE}; script-src 'self' 'wasm-unsafe-eval'; worker-src 'none'`,
}

const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.json': 'application/json',
  '.svg': 'image/svg+xml',
}

/** Serves the files on loopback until the test ends or the signal aborts, and gives the site's URL. */
export async function serve(files: Files, csp: string, signal?: AbortSignal): Promise<string> {
  const server = createServer(({ url = '/' }, response) => {
    const name = url.slice(1).replace(/\?.*/, '') || 'index.html'
    const type = TYPES[extname(name)]
    if (!type || !(name in files)) response.writeHead(404).end()
    else response.writeHead(200, { 'content-type': type, 'content-security-policy': csp }).end(files[name])
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = (): void => {
    server.close()
    server.closeAllConnections()
  }
  onTestFinished(close)
  signal?.addEventListener('abort', close)
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`
}
