import type { NostrEvent } from '../protocol/event'
import { parseJson } from '../protocol/messages'
import { hiddenFrom } from './auth'
import type { Core } from './core'
import { Link, type Wire } from './link'
import { handle } from './messages'
import type { Responder } from './negentropy'
import type { Subscription } from './subscription'

const MESSAGE_TOO_BIG = 1009

/** One client's connection to a relay. */
export class Connection {
  readonly core: Core
  readonly wire: Wire
  readonly link: Link
  /** The address that the client dialled, which its AUTH must name. */
  readonly url: string
  readonly subscriptions = new Map<string, Subscription>()
  readonly reconciliations = new Map<string, Responder>()
  readonly pubkeys: string[] = []
  /** The latest challenge, once one has been sent. */
  challenge: string | undefined
  readonly #number: number
  #turn: Promise<void> = Promise.resolve()

  constructor(core: Core, wire: Wire, url: string) {
    this.core = core
    this.wire = wire
    this.url = url
    this.link = new Link(wire, () => core.behaviour.latencyMs ?? 0)
    this.#number = ++core.totals.connections
    core.sockets.add(this)
    const { greeting, auth } = core.behaviour
    if (greeting !== undefined) this.link.say('NOTICE', greeting)
    if (auth && (auth.challenge ?? 'on-connect') === 'on-connect') this.sendChallenge()
  }

  /** Whether a close frame from the client gets its answer. */
  get answersClose(): boolean {
    return !this.link.stopped && !this.core.behaviour.ignoresClose
  }

  /** Resolves once the messages received so far have been acted on. */
  get idle(): Promise<void> {
    return this.#turn
  }

  /** Takes a frame from the client. */
  receive(text: string): void {
    if (!this.core.sockets.has(this)) return
    const { maxMessageBytes } = this.core.behaviour
    const message = parse(text)
    if (message) this.core.received.push(message)
    if (this.link.stopped) return
    const tooBig = maxMessageBytes !== undefined && new TextEncoder().encode(text).length > maxMessageBytes
    // Reading a page is asynchronous, and a CLOSE must not overtake its REQ.
    this.#turn = this.#turn
      .then(async () => {
        if (this.link.stopped) return
        if (tooBig) this.disconnect(MESSAGE_TOO_BIG)
        else if (message) await handle(this, message)
        else this.link.say('NOTICE', 'invalid: a message is a JSON array')
      })
      .catch((error: unknown) => {
        // Only a mistake in the test gets here, such as a hook that throws. It must not pass for a relay's fault.
        queueMicrotask(() => {
          throw error
        })
      })
  }

  sendChallenge(challenge = this.challenge ?? `challenge-${this.#number}`): void {
    this.challenge = challenge
    this.link.say('AUTH', challenge)
  }

  /** Offers new events to the open subscriptions. */
  push(events: readonly NostrEvent[]): void {
    const { before, after } = hiddenFrom(this.core.behaviour, this.pubkeys)
    const visible = events.filter((event) => !before(event) && !after(event))
    for (const subscription of this.subscriptions.values()) subscription.push(visible)
  }

  cut(): void {
    this.ended()
    this.wire.cut()
  }

  disconnect(code: number): void {
    this.ended()
    this.wire.close(code)
  }

  /** Releases all that the connection holds. */
  ended(): void {
    this.link.stop()
    this.subscriptions.clear()
    this.reconciliations.clear()
    this.core.sockets.delete(this)
  }
}

function parse(text: string): unknown[] | undefined {
  const message = parseJson(text)
  return Array.isArray(message) ? message : undefined
}
