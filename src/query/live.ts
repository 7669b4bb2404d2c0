import { piecesOf } from '../ledger/edits'
import type { Part } from '../ledger/ledger'
import { toFilter } from '../ledger/region'
import { isEphemeral } from '../protocol/event'
import { matcher } from '../protocol/filter'
import { halve } from '../protocol/filter-size'
import { byPrivacy } from '../protocol/kinds'
import type { Exchange } from '../relay/exchange'
import type { Fault } from '../relay/fault'
import type { RequestQueue } from '../relay/queue'
import { backoffMs, nowInSeconds, type Timer } from '../relay/time'
import type { Line, LiveState } from './line'

/** Worst first. */
const STATES: readonly LiveState[] = ['failed', 'opening', 'polling', 'open']
/** Past this backlog, the live subscription is closed, and what it would have brought is paged later. */
const MAX_LIVE_BACKLOG = 50_000

interface Feed {
  readonly part: Part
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
  readonly #line: Line
  readonly #feeds = new Set<Feed>()
  readonly #heartbeat: Timer
  #ping: Exchange | undefined

  /** Undefined if the query is not live, or its filters match nothing. */
  static of(line: Line): Live | undefined {
    const { plan, filters } = line.ledger
    const parts = plan.live
      ? filters.flatMap((asked) => byPrivacy(asked.lists).flatMap((lists) => piecesOf({ ...asked, lists })))
      : []
    return parts.length > 0 ? new Live(line, parts) : undefined
  }

  private constructor(line: Line, parts: readonly Part[]) {
    const { queue } = line
    this.#queue = queue
    this.#line = line
    for (const part of parts) this.#open({ part: { ...part, origin: 'outage' }, state: 'opening', failures: 0 })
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

  #announce(): void {
    this.#line.dispatch({ type: 'live', state: this.state, fault: this.fault })
  }

  #shut(feed: Feed): void {
    clearTimeout(feed.timer)
    if (feed.exchange) this.#queue.end(feed.exchange)
  }

  #open(feed: Feed): void {
    const line = this.#line
    const filter = toFilter(feed.part)
    const { since = 0, until, ...lists } = filter
    const matches = matcher(filter)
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
      sent: () => line.dispatch({ type: 'sent', isLive: true }),
      message: (message, length) => {
        if (message.type === 'invalid') line.dispatch({ type: 'rejected' })
        if (message.type === 'EOSE' && feed.state !== 'open') {
          this.#queue.answered(exchange)
          Object.assign(feed, { state: 'open', hasOpened: true, failures: 0 })
          this.#announce()
          if (message.hints.includes('auth')) line.dispatch({ type: 'auth-hint' })
        }
        // Some relays keep no subscription to `ids`, and close it with no reason.
        if (message.type === 'CLOSED' && message.reason === '' && lists.ids) {
          this.#queue.end(exchange)
          this.#onFailure(feed, { kind: 'busy', detail: '' })
        }
        // What comes before the EOSE is stored, and so is found by the pages that follow.
        if (message.type !== 'EVENT' || (feed.state !== 'open' && !isEphemeral(message.event))) return
        if (!matches(message.event)) return line.dispatch({ type: 'rejected', event: message.event })
        if (line.receiver.backlog > MAX_LIVE_BACKLOG) {
          return this.#queue.fail(exchange, { kind: 'error', detail: 'events arrive faster than they can be verified' })
        }
        line.dispatch({ type: 'events', part: feed.part, events: [message.event], bytes: length })
        if (this.state === 'open') line.dispatch({ type: 'heard', at: nowInSeconds() })
      },
      retrying: ({ kind }) => {
        if (feed.state === 'open') feed.state = 'opening'
        if (feed.state === 'opening' && kind !== 'auth') this.#announce()
      },
      failed: (fault) => this.#onFailure(feed, fault),
    })
    feed.exchange = exchange
  }

  #onFailure(feed: Feed, fault: Fault): void {
    const halves = fault.kind === 'size' && halve(feed.part.lists)
    if (halves) {
      this.#feeds.delete(feed)
      for (const lists of halves) this.#open({ part: { ...feed.part, lists }, state: 'opening', failures: 0 })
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
    this.#announce()
  }

  /** Browsers cannot send a WebSocket ping, so a quiet socket gets a REQ. The queue drops it if that brings nothing. */
  #beat(): void {
    const { socket, settings } = this.#queue.connection
    if (!socket?.isOpen) return
    if (this.state === 'open') this.#line.dispatch({ type: 'heard', at: Math.floor(socket.heardAt / 1000) })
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
