import { once } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import { NostrRelay } from '@nostr-relay/core'
import { EventRepositorySqlite } from '@nostr-relay/event-repository-sqlite'
import { Validator } from '@nostr-relay/validator'
import { WebSocketServer } from 'ws'

/** The store clamps a limit to ten times its default, and does not say so. */
export const CAP = 100

/**
 * Serves these events from a `@nostr-relay` on loopback until the test ends, and resolves with its URL.
 * `peer` answers NIP-77, which that relay lacks. `tls` is a key and a certificate, and `info` a NIP-11 document.
 */
export async function serve(context, events, { nip42 = false, peer, tls, info } = {}) {
  const store = new EventRepositorySqlite(':memory:', { defaultLimit: CAP / 10 })
  await store.init()
  for (const event of events) await store.upsert(event)
  const relay = new NostrRelay(store, nip42 ? { hostname: '127.0.0.1' } : {})
  const validator = new Validator()
  const describe = (_, response) => response.writeHead(info ? 200 : 404).end(JSON.stringify(info))
  const web = tls ? https.createServer(tls, describe) : http.createServer(describe)
  const server = new WebSocketServer({ server: web })
  server.on('connection', (client) => {
    const send = (message) => client.send(JSON.stringify(message))
    const reconcile = peer?.accept(send)
    const handle = async (data) => {
      const frame = JSON.parse(data)
      if (reconcile && frame[0].startsWith('NEG-')) return reconcile(frame)
      return relay.handleMessage(client, await validator.validateIncomingMessage(data))
    }
    relay.handleConnection(client)
    client.on('close', () => relay.handleDisconnect(client))
    client.on('message', (data) => handle(data).catch(({ message }) => send(['NOTICE', message])))
  })
  context.after(async () => {
    for (const client of server.clients) client.terminate()
    web.close().closeAllConnections()
    await relay.destroy()
    await store.destroy()
  })
  await once(web.listen(0, '127.0.0.1'), 'listening')
  return `${tls ? 'wss' : 'ws'}://127.0.0.1:${web.address().port}`
}
