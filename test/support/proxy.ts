import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { pipeline } from 'node:stream'
import { createServer as createTlsServer } from 'node:tls'
import { onTestFinished } from 'vitest'

interface ProxyOptions {
  /** Each `host:port` that can be reached, and the URL on loopback to which it leads. */
  routes?: Record<string, string>
  /** `name:password` */
  login?: string
  isSilent?: boolean
  tls?: { key: Buffer; cert: Buffer }
}

/** A server on loopback, for one test. */
export async function serve(handle: (socket: Socket) => unknown, tls?: ProxyOptions['tls']) {
  const sockets = new Set<Socket>()
  const server = tls ? createTlsServer(tls, handle) : createServer(handle)
  server.on('connection', (socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)))
  })
  const close = () => {
    server.close()
    for (const socket of sockets) socket.destroy()
  }
  onTestFinished(close)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, sockets, close }
}

export const forward = (socket: Socket, url: string) =>
  pipeline(socket, connect(Number(new URL(url).port), '127.0.0.1'), socket, () => {})

const next = async (socket: Socket): Promise<Buffer> => (await once(socket, 'data'))[0]

async function greet(socket: Socket, first: Buffer, needsLogin: boolean) {
  if (first[0] === 4) {
    const [login, host] = first.subarray(8).toString().split('\0')
    const answer = (isOpen: boolean) => Buffer.of(0, isOpen ? 90 : 91, 0, 0, 0, 0, 0, 0)
    return { login, target: `${host || first.subarray(4, 8).join('.')}:${first.readUInt16BE(2)}`, answer }
  }
  if (first[0] !== 5) {
    const login = Buffer.from(/^proxy-authorization: Basic (\S+)/im.exec(`${first}`)?.[1] ?? '', 'base64').toString()
    const answer = (isOpen: boolean) => `HTTP/1.1 ${isOpen ? '200 OK' : '403 Forbidden'}\r\n\r\n`
    return { login, target: /^CONNECT (\S+)/.exec(`${first}`)?.[1] ?? '', answer }
  }
  let login = ''
  socket.write(Buffer.of(5, needsLogin ? 2 : 0))
  if (needsLogin) {
    const given = await next(socket)
    const end = 2 + given.readUInt8(1)
    login = `${given.subarray(2, end)}:${given.subarray(end + 1)}`
    socket.write(Buffer.of(1, 0))
  }
  const request = await next(socket)
  const host = request[3] === 3 ? request.subarray(5, -2) : request.subarray(4, -2).join('.')
  const answer = (isOpen: boolean) => Buffer.of(5, isOpen ? 0 : 2, 0, 1, 0, 0, 0, 0, 0, 0)
  return { login, target: `${host}:${request.readUInt16BE(request.length - 2)}`, answer }
}

/** Speaks SOCKS 4a, SOCKS 5 and HTTP CONNECT. It resolves no name, and reaches only its routes. */
export async function startProxy({ routes = {}, login, isSilent, tls }: ProxyOptions = {}) {
  const asked: string[] = []
  const server = await serve(async (socket) => {
    if (isSilent) return socket.resume()
    try {
      const { target, answer, login: given } = await greet(socket, await next(socket), login !== undefined)
      const url = login === undefined || given === login ? routes[target] : undefined
      asked.push(target)
      socket.write(answer(url !== undefined))
      return url ? forward(socket, url) : socket.end()
    } catch {
      return socket.destroy()
    }
  }, tls)
  return { ...server, asked }
}
