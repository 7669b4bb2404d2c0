import { onTestFinished } from 'vitest'
import { WebSocket } from 'ws'
import type { NostrEvent } from '../../src/protocol/event'
import type { Filter } from '../../src/protocol/filter'
import type { WebSocketLike } from '../../src/protocol/transport'
import { inMemory, TestRelay, type TestRelayOptions, testAuthor } from '../../src/testing'

export type Transport = 'memory' | 'loopback'
export const TRANSPORTS: Transport[] = ['memory', 'loopback']
export const NEWEST = 1_700_000_000

/** A client that knows nothing of Nostr beyond the shape of its frames. */
export class Client {
  frames: unknown[][] = []
  opened = false
  closeCode: number | undefined
  #wake = (): void => {}
  #requests = 0

  constructor(readonly socket: WebSocketLike) {
    socket.addEventListener('error', () => {})
    socket.addEventListener('open', () => {
      this.opened = true
      this.#wake()
    })
    socket.addEventListener('close', (event) => {
      this.closeCode = (event as { code: number }).code
      this.#wake()
    })
    socket.addEventListener('message', ({ data }) => {
      this.frames.push(parse(data))
      this.#wake()
    })
  }

  send(...message: unknown[]): void {
    this.socket.send(JSON.stringify(message))
  }

  /** Waits for a condition, or for the socket to close. */
  async until(done: () => boolean): Promise<void> {
    while (!done() && this.closeCode === undefined) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve
      })
    }
  }

  /** Takes all that the relay has to say so far. Messages are answered in order, so a marker shows the end. */
  async drain(): Promise<unknown[][]> {
    const isMarker = (frame: unknown[]): boolean => frame[1] === 'marker'
    this.send('COUNT', 'marker')
    await this.until(() => this.frames.some(isMarker))
    return this.frames.splice(0).filter((frame) => !isMarker(frame))
  }

  ask(...message: unknown[]): Promise<unknown[][]> {
    this.send(...message)
    return this.drain()
  }

  /** The answer to a REQ with a new id, in short. */
  async req(...filters: Filter[]): Promise<unknown[]> {
    return brief(await this.ask('REQ', `s${++this.#requests}`, ...filters))
  }
}

function parse(data: unknown): unknown[] {
  try {
    const frame: unknown = JSON.parse(data as string)
    if (Array.isArray(frame)) return frame
  } catch {}
  return ['RAW', data]
}

/** Writes an event as its index in its history, and another frame as a line of text with no subscription id. */
export function brief(frames: unknown[][]): unknown[] {
  return frames.map(([verb, subject, third]) => {
    if (verb === 'EVENT') return Number((third as NostrEvent | undefined)?.content?.split(' ').at(-1))
    if (verb === 'EOSE') return third === undefined ? 'EOSE' : `EOSE ${JSON.stringify(third)}`
    return verb === 'CLOSED' ? `CLOSED ${third}` : `${verb} ${subject}`
  })
}

export async function start(options: TestRelayOptions, transport: Transport = 'memory') {
  const relay = new TestRelay(options)
  onTestFinished(() => relay.close())
  if (transport === 'loopback') await relay.listen()
  const network = transport === 'memory' ? inMemory([relay]) : { WebSocket, fetch }
  const dial = (): Client => new Client(new network.WebSocket(relay.url) as WebSocketLike)
  const connect = async (): Promise<Client> => {
    const client = dial()
    await client.until(() => client.opened)
    return client
  }
  const info = (signal?: AbortSignal): Promise<Response> =>
    network.fetch(relay.url.replace('ws', 'http'), { headers: { accept: 'application/nostr+json' }, signal })
  return { relay, dial, connect, info }
}

export async function connected(options: TestRelayOptions, transport?: Transport) {
  const started = await start(options, transport)
  return { ...started, client: await started.connect() }
}

export function authEvent(url: string, challenge: string, author = 0): Promise<NostrEvent> {
  const tags = [
    ['relay', url],
    ['challenge', challenge],
  ]
  return testAuthor(author).signEvent({ kind: 22242, created_at: Math.floor(Date.now() / 1000), tags, content: '' })
}
