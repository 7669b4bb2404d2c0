import type { NostrEvent } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import type { Behaviour } from './behaviour'
import { Core } from './core'
import { type Loopback, serve } from './loopback'

/** What a `TestRelay` holds, where it is, and how it behaves. */
export interface TestRelayOptions extends Behaviour {
  /** Stored as given, in any order: signatures are not checked, and nothing is replaced or deleted. */
  readonly events?: readonly NostrEvent[]
  /** The relay's address in memory. By default a unique one under `.test`. */
  readonly url?: string
}

const GOING_AWAY = 1001

/** A Nostr relay for tests. Reach it through `inMemory`, or over a real socket after `listen`. */
export class TestRelay {
  readonly #core: Core
  #url: string
  #loopback: Promise<Loopback> | undefined

  constructor({ events = [], url, ...behaviour }: TestRelayOptions = {}) {
    if (url !== undefined && !URL.canParse(url)) throw new TypeError(`url must be like wss://a.test/, got ${url}`)
    this.#url = url ?? `wss://relay-${Math.random().toString(36).slice(2).padEnd(10, '0')}.test/`
    this.#core = new Core(behaviour)
    this.#core.store.add(events)
  }

  /** @internal For `inMemory`. */
  static coreOf(relay: TestRelay): Core {
    return relay.#core
  }

  /** The address in memory, or the loopback address once `listen` has resolved. */
  get url(): string {
    return this.#url
  }

  /** The stored events, newest first. */
  get events(): readonly NostrEvent[] {
    return this.#core.store.events
  }

  /** Every message from every client, parsed, in order of arrival. */
  get received(): readonly (readonly unknown[])[] {
    return this.#core.received
  }

  /** The filters of each well-formed REQ that the relay acted on. REQ number n is at index n - 1. */
  get requests(): readonly (readonly Filter[])[] {
    return this.#core.requests
  }

  /** How many subscriptions are open, over all connections. */
  get subscriptions(): number {
    return this.#core.subscriptions
  }

  /** The most subscriptions that were open at once. Refused ones do not count. */
  get peakSubscriptions(): number {
    return this.#core.totals.peakSubscriptions
  }

  /** How many sockets are open. */
  get sockets(): number {
    return this.#core.sockets.size
  }

  /** How many sockets were ever opened. */
  get connections(): number {
    return this.#core.totals.connections
  }

  /** How many handshakes were begun, including those that failed or stalled. */
  get connectionAttempts(): number {
    return this.#core.totals.attempts
  }

  /** How many AUTH events came, accepted or not. */
  get auths(): number {
    return this.#core.totals.auths
  }

  /** How many times the NIP-11 document was asked for. */
  get infoRequests(): number {
    return this.#core.totals.infoRequests
  }

  /** Serves WebSocket and NIP-11 on 127.0.0.1, on a free port by default, and resolves with the URL. Node only. */
  async listen(port = 0): Promise<string> {
    this.#core.closed = false
    this.#loopback ??= serve(this.#core, port)
    try {
      this.#url = (await this.#loopback).url
      return this.#url
    } catch (error) {
      this.#loopback = undefined
      throw error
    }
  }

  /** Drops every socket, clears every timer and frees the port. Connections fail until the next `listen`. */
  async close(): Promise<void> {
    const loopback = this.#loopback
    this.#loopback = undefined
    this.#core.closed = true
    this.cut()
    // A failure to listen was reported by `listen`.
    await (await loopback?.catch(() => undefined))?.close()
  }

  /** Changes the given parts of the behaviour, on open connections too. `undefined` restores a default. */
  configure(changes: Behaviour): void {
    this.#core.behaviour = { ...this.#core.behaviour, ...changes }
  }

  /** Stores events, and pushes the new ones to the subscriptions that they match. */
  publish(...events: NostrEvent[]): void {
    this.#core.publish(events)
  }

  /** Sends a message to every client, as in `broadcast(['NOTICE', 'hello'])`. A string is sent as it is. */
  broadcast(message: readonly unknown[] | string): void {
    const frame = typeof message === 'string' ? message : JSON.stringify(message)
    for (const { link } of this.#core.sockets) link.send([frame])
  }

  /** Sends every client a new AUTH challenge, which replaces its last. */
  challenge(text: string): void {
    for (const connection of this.#core.sockets) connection.sendChallenge(text)
  }

  /** Ends every open subscription with a CLOSED. */
  closeSubscriptions(reason: string): void {
    for (const { link, subscriptions } of this.#core.sockets) {
      for (const id of subscriptions.keys()) link.say('CLOSED', id, reason)
      subscriptions.clear()
    }
  }

  /** Drops every socket with no close frame. Frames that latency still holds are lost. */
  cut(): void {
    for (const connection of [...this.#core.sockets]) connection.cut()
    for (const drop of [...this.#core.waiting]) drop()
  }

  /** Closes every socket cleanly, after the frames already sent. */
  disconnect(code = GOING_AWAY): void {
    for (const connection of [...this.#core.sockets]) connection.link.inTurn(() => connection.disconnect(code))
  }

  /** Leaves the open sockets half-open for good: nothing is answered or pushed on them. New connections work. */
  freeze(): void {
    for (const { link } of this.#core.sockets) link.stop()
  }

  /** Drops every socket, and fails new connections and NIP-11 until `up`. */
  down(): void {
    this.configure({ connect: 'down' })
    this.cut()
  }

  /** Accepts connections again. */
  up(): void {
    this.configure({ connect: 'accept' })
  }
}
