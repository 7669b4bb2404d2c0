import { type Range, rangeOf, spansOver, toFilter } from '../ledger/ledger'
import type { Plan } from '../ledger/plan'
import { isEphemeral, type NostrEvent } from '../protocol/event'
import { type Filter, matcher } from '../protocol/filter'
import { halve } from '../protocol/filter-size'
import type { Exchange } from '../relay/exchange'
import type { Fault } from '../relay/fault'
import type { RequestQueue } from '../relay/queue'
import { backoffMs, nowInSeconds, type Timer } from '../relay/time'

/** Worst first. `polling` is for a relay with no subscription to spare: it is paged for news from time to time. */
const STATES = ['failed', 'opening', 'polling', 'open'] as const
export type LiveState = (typeof STATES)[number]

interface LiveListener {
  sent(): void
  /** False if the event cannot be taken just now. */
  event(part: number, event: NostrEvent, bytes: number): boolean
  rejected(event?: NostrEvent): void
  askedForAuth(): void
  /** The state changed, or it is time to poll. */
  changed(live: Live): void
  /** The subscriptions were open and working at this Unix time. */
  alive(at: number): void
}

interface Feed {
  readonly part: number
  readonly filter: Filter
  state: LiveState
  fault?: Fault
  failures: number
  hasOpened?: boolean
  exchange?: Exchange
  timer?: Timer
}

const NO_SUCH_ID = '0'.repeat(64)

/** Keeps one relay's live subscriptions open. What they miss is for the ledger to fetch. */
export class Live {
  readonly #queue: RequestQueue
  readonly #listener: LiveListener
  readonly #feeds = new Set<Feed>()
  readonly #heartbeat: Timer
  #ping: Exchange | undefined

  /** Undefined if the query is not live, or its filters match nothing. */
  static of(queue: RequestQueue, plan: Plan, listener: LiveListener): Live | undefined {
    const spans = plan.live ? plan.filters.flatMap((filter, part) => spansOver(rangeOf(filter, part))) : []
    return spans.length > 0 ? new Live(queue, spans, listener) : undefined
  }

  private constructor(queue: RequestQueue, ranges: readonly Range[], listener: LiveListener) {
    this.#queue = queue
    this.#listener = listener
    for (const range of ranges) this.#open({ part: range.part, filter: toFilter(range), state: 'opening', failures: 0 })
    this.#heartbeat = setInterval(() => this.#beat(), queue.connection.settings.heartbeatMs / 2)
  }

  get state(): LiveState {
    return STATES.find((state) => [...this.#feeds].some((feed) => feed.state === state)) ?? 'open'
  }

  get fault(): Fault | undefined {
    return [...this.#feeds].find((feed) => feed.state === 'failed')?.fault
  }

  /** A subscription from before a sign-in may not carry what the sign-in allows. */
  renewAs(pubkey: string): void {
    for (const feed of this.#feeds) {
      const attempt = feed.exchange?.attempt
      if (!attempt || attempt.session?.pubkey === pubkey) continue
      feed.state = 'opening'
      this.#open(feed)
    }
  }

  close(): void {
    clearInterval(this.#heartbeat)
    if (this.#ping) this.#queue.end(this.#ping)
    for (const feed of this.#feeds) this.#shut(feed)
  }

  #shut(feed: Feed): void {
    clearTimeout(feed.timer)
    if (feed.exchange) this.#queue.end(feed.exchange)
  }

  #open(feed: Feed): void {
    const listener = this.#listener
    const { since = 0, until, ...lists } = feed.filter
    const matches = matcher(feed.filter)
    // Bounds are a second wider for relays that take them as exclusive. Several relays mishandle `limit: 0`.
    const request = {
      ...lists,
      ...(since > 1 && { since: since - 1 }),
      ...(until !== undefined && { until: until + 1 }),
      limit: 1,
    }
    this.#shut(feed)
    this.#feeds.add(feed)
    const exchange = this.#queue.start({
      mode: 'live',
      closeWith: 'CLOSE',
      canShrink: halve(lists) !== undefined,
      open: (id) => ['REQ', id, request],
      sent: listener.sent,
      message: (message, length) => {
        if (message.type === 'invalid') listener.rejected()
        if (message.type === 'EOSE' && feed.state !== 'open') {
          this.#queue.answered(exchange)
          Object.assign(feed, { state: 'open', hasOpened: true, failures: 0 })
          listener.changed(this)
          if (message.hints.includes('auth')) listener.askedForAuth()
        }
        // Some relays keep no subscription to `ids`, and close it with no reason.
        if (message.type === 'CLOSED' && message.reason === '' && lists.ids) {
          this.#queue.end(exchange)
          this.#onFailure(feed, { kind: 'busy', detail: '' })
        }
        // What comes before the EOSE is stored, and so is found by the pages that follow.
        if (message.type !== 'EVENT' || (feed.state !== 'open' && !isEphemeral(message.event))) return
        if (!matches(message.event)) listener.rejected(message.event)
        else if (!listener.event(feed.part, message.event, length)) {
          this.#queue.fail(exchange, { kind: 'error', detail: 'events arrive faster than they can be verified' })
        } else if (this.state === 'open') listener.alive(nowInSeconds())
      },
      retrying: ({ kind }) => {
        if (feed.state === 'open') feed.state = 'opening'
        if (feed.state === 'opening' && kind !== 'auth') listener.changed(this)
      },
      failed: (fault) => this.#onFailure(feed, fault),
    })
    feed.exchange = exchange
  }

  #onFailure(feed: Feed, fault: Fault): void {
    const halves = fault.kind === 'size' && halve(feed.filter)
    if (halves) {
      this.#feeds.delete(feed)
      for (const filter of halves) this.#open({ part: feed.part, filter, state: 'opening', failures: 0 })
      return
    }
    const { timeoutMs } = this.#queue.connection.settings
    const isPolling = fault.kind === 'busy'
    const isRefusal = ['refused', 'restricted', 'auth', 'size'].includes(fault.kind)
    Object.assign(feed, { state: isPolling ? 'polling' : 'failed', fault })
    // A relay that has served this subscription may do so again, even after a refusal.
    if (fault.kind !== 'aborted' && this.#queue.connection.address && (feed.hasOpened || !isRefusal)) {
      const delayMs = isPolling ? timeoutMs : backoffMs(timeoutMs, 4 + ++feed.failures) * (isRefusal ? 3 : 1)
      feed.timer = setTimeout(() => this.#open(feed), delayMs)
    }
    this.#listener.changed(this)
  }

  /** Browsers cannot send a WebSocket ping, so a quiet socket gets a REQ. The queue drops it if that brings nothing. */
  #beat(): void {
    const { socket, settings } = this.#queue.connection
    if (!socket?.isOpen) return
    if (this.state === 'open') this.#listener.alive(Math.floor(socket.heardAt / 1000))
    if (Date.now() - socket.heardAt < settings.heartbeatMs / 2 || (this.#ping && !this.#ping.isOver)) return
    const end = (): void => this.#queue.end(ping)
    const ping = this.#queue.start({
      mode: 'once',
      closeWith: 'CLOSE',
      isOptional: true,
      open: (id) => ['REQ', id, { ids: [NO_SUCH_ID], limit: 1 }],
      message: end,
      retrying: end,
      failed: end,
    })
    this.#ping = ping
  }
}
