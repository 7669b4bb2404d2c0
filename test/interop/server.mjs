import { once } from 'node:events'
import { NostrRelay } from '@nostr-relay/core'
import { EventRepositorySqlite } from '@nostr-relay/event-repository-sqlite'
import { Validator } from '@nostr-relay/validator'
import { WebSocketServer } from 'ws'

/** The store clamps a limit to ten times its default, and does not say so. */
export const CAP = 100

/** Serves these events from a `@nostr-relay` on loopback until the test ends, and resolves with its URL. */
export async function serve(context, events, { nip42 = false } = {}) {
  const store = new EventRepositorySqlite(':memory:', { defaultLimit: CAP / 10 })
  await store.init()
  for (const event of events) await store.upsert(event)
  const relay = new NostrRelay(store, nip42 ? { hostname: '127.0.0.1' } : {})
  const validator = new Validator()
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  server.on('connection', (client) => {
    relay.handleConnection(client)
    client.on('close', () => relay.handleDisconnect(client))
    client.on('message', (data) =>
      validator
        .validateIncomingMessage(data)
        .then((message) => relay.handleMessage(client, message))
        .catch(({ message }) => client.send(JSON.stringify(['NOTICE', message]))),
    )
  })
  context.after(async () => {
    for (const client of server.clients) client.terminate()
    server.close()
    await relay.destroy()
    await store.destroy()
  })
  await once(server, 'listening')
  return `ws://127.0.0.1:${server.address().port}`
}
