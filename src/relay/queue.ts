import { MAX_PAGES_IN_FLIGHT } from '../ledger/parallel'
import type { Filter } from '../protocol/filter'
import { byteLength } from '../protocol/filter-size'
import type { RelayMessage } from '../protocol/messages'
import { readNotice, readRefusal } from '../protocol/refusal'
import type { RelayUrl } from '../protocol/url'
import { Allowance } from './allowance'
import { Connection } from './connection'
import type { Attempt, Conversation, Exchange } from './exchange'
import { type Fault, TOO_LARGE } from './fault'
import { blame, Chatter } from './notices'
import { isShared, mayBeTooLong, remedyFor, triesFor } from './retry'
import type { Settings } from './settings'
import { overdue, TICKS } from './silence'
import { backoffMs, MOMENT_MS, type Timer } from './time'

const MAX_SIGN_INS = 8
const NO_SLOT = 'the relay has no subscription to spare'

/** All that is asked of one relay: it waits its turn, is sent, and is sent again while its fault may pass. */
export class RequestQueue {
  readonly connection: Connection
  readonly allowance: Allowance
  /** Whether the relay ends `ids` pages with a CLOSED in place of the EOSE, once it has shown which. */
  closesIds: boolean | undefined
  readonly #timeoutMs: number
  readonly #all = new Set<Exchange>()
  #waiting: Exchange[] = []
  /** Sent and not over, oldest first. */
  readonly #active = new Map<string, Exchange>()
  #serial = 0
  #round = 0
  /** Rounds in a row that failed. */
  #strikes = 0
  readonly #chatter = new Chatter()
  #pauseTimer: Timer
  #ticker: Timer

  constructor(url: RelayUrl, settings: Settings) {
    this.#timeoutMs = settings.timeoutMs
    this.connection = new Connection(url, settings, {
      open: () => this.#pump(),
      message: (message, length) => this.#route(message, length),
      down: (fault) => this.#onDown(fault),
    })
    this.allowance = new Allowance(settings.timeoutMs, () => this.connection.info)
  }

  /** The conversation is never called back before this returns. */
  start(conversation: Conversation): Exchange {
    const exchange: Exchange = { conversation, release: this.connection.hold(), failures: 0 }
    this.#all.add(exchange)
    this.#waiting.push(exchange)
    this.#pumpSoon()
    return exchange
  }

  /** The relay has answered in full. `hadEvents` helps to clear a NOTICE that came meanwhile of being an error. */
  answered({ attempt }: Exchange, hadEvents = false): void {
    if (!attempt) return
    attempt.answeredAt = Date.now()
    attempt.hadEvents = hadEvents
    this.#strikes = 0
    this.allowance.answered()
    this.#pumpSoon()
  }

  end(exchange: Exchange): void {
    if (exchange.isOver) return
    exchange.isOver = true
    clearTimeout(exchange.timer)
    this.#withdraw(exchange)
    this.#all.delete(exchange)
    exchange.release()
    if (this.#all.size > 0) return this.#pumpSoon()
    clearTimeout(this.#pauseTimer)
    clearInterval(this.#ticker)
    this.#ticker = undefined
    this.#strikes = 0
  }

  close(): void {
    this.#failAll({ kind: 'aborted', detail: 'the pool was closed' })
    this.connection.close('closed')
  }

  /** Breaks off the current attempt. A `blameless` one was broken by a fault that may have been another's. */
  fail(exchange: Exchange, fault: Fault, blameless = false): void {
    if (exchange.isOver) return
    const { attempt } = exchange
    const { kind } = fault
    this.#withdraw(exchange)
    // Its slot is free for another while it waits.
    this.#pumpSoon()
    // A subscription that has worked for a while starts afresh.
    if (Date.now() - (attempt?.answeredAt ?? Infinity) > this.#timeoutMs) exchange.failures = 0
    if (!blameless) exchange.failures++
    if (attempt && mayBeTooLong(exchange, attempt, kind)) this.allowance.refusedSize(attempt.bytes)
    const isRelays = isShared(exchange, kind)
    if (isRelays && attempt?.round === this.#round) this.#strike(fault)

    const remedy = remedyFor(exchange, attempt, kind, blameless)
    if (remedy === 'give-up') return this.#giveUp(exchange, fault)
    if (remedy === 'sign-in') return void this.#signIn(exchange, attempt, fault)
    if (remedy === 'retry-alone') exchange.isAlone = true
    if (remedy !== 'lower-limit')
      return this.#retry(exchange, fault, isRelays ? 0 : backoffMs(this.#timeoutMs, exchange.failures))
    if (!blameless && !this.allowance.refusedLimit(attempt?.limit ?? 0)) return this.#giveUp(exchange, fault)
    exchange.failures = 0
    this.allowance.pause(backoffMs(this.#timeoutMs, 1))
    this.#retry(exchange, fault)
  }

  #strike(fault: Fault): void {
    this.#round++
    if (++this.#strikes >= triesFor(fault.kind)) {
      this.#strikes = 0
      return this.#failAll(fault, ({ attempt }) => !attempt?.answeredAt)
    }
    this.allowance.pause(backoffMs(this.#timeoutMs, this.#strikes))
    if (fault.kind === 'rate') this.allowance.slowDown(this.#strikes)
  }

  async #signIn(exchange: Exchange, attempt: Attempt | undefined, fault: Fault): Promise<void> {
    const { connection } = this
    // `restricted` is about signing in only if a challenge comes with it.
    const isSure = fault.kind === 'auth'
    if (connection.policy !== 'never') exchange.conversation.retrying?.(fault)
    const refusal =
      exchange.failures > MAX_SIGN_INS
        ? 'signing in did not last'
        : await connection.signIn(attempt?.auth, attempt?.session, isSure ? this.#timeoutMs / 2 : MOMENT_MS * 2)
    if (!refusal) return this.#enqueue(exchange)
    const isAuth = isSure || (attempt?.auth?.challenge !== undefined && !attempt.session)
    this.#giveUp(exchange, isAuth ? { kind: 'auth', detail: `${fault.detail} (${refusal})` } : fault)
  }

  #retry(exchange: Exchange, fault: Fault, delayMs = 0): void {
    if (delayMs > 0) exchange.timer = setTimeout(() => this.#enqueue(exchange), delayMs)
    // Requests that the relay ignores must not keep every slot from those that it would answer.
    else this.#enqueue(exchange, fault.kind === 'timeout')
    exchange.conversation.retrying?.(fault)
  }

  #enqueue(exchange: Exchange, isLast = false): void {
    if (exchange.isOver) return
    this.#waiting[isLast ? 'push' : 'unshift'](exchange)
    this.#pumpSoon()
  }

  #giveUp(exchange: Exchange, fault: Fault): void {
    if (exchange.isOver) return
    this.end(exchange)
    exchange.conversation.failed(fault)
  }

  #failAll(fault: Fault, applies: (exchange: Exchange) => boolean = () => true): void {
    for (const exchange of [...this.#all].filter(applies)) this.#giveUp(exchange, { ...fault, isRelayWide: true })
  }

  #withdraw(exchange: Exchange): void {
    const { attempt, conversation } = exchange
    exchange.attempt = undefined
    if (!attempt) {
      this.#waiting = this.#waiting.filter((other) => other !== exchange)
      return
    }
    this.#active.delete(attempt.id)
    if (attempt.notice)
      this.#chatter.ended(attempt.hadEvents, [...this.#active.values()].filter((other) => other.attempt?.notice).length)
    if (conversation.closeWith && !attempt.isClosed) this.connection.send([conversation.closeWith, attempt.id])
  }

  #unanswered(): Exchange[] {
    return [...this.#active.values()].filter(({ attempt }) => !attempt?.answeredAt)
  }

  /** Pumping calls conversations back, which the caller may be in the middle of. */
  #pumpSoon(): void {
    queueMicrotask(() => this.#pump())
  }

  #pump(): void {
    const { connection, allowance } = this
    clearTimeout(this.#pauseTimer)
    if (this.#waiting.length === 0) return
    if (connection.state$.value === 'closed') return this.close()
    if (!connection.address) return this.#failAll({ kind: 'unreachable', detail: 'this is no ws:// or wss:// URL' })
    this.#makeRoomForPages(NO_SLOT)
    for (const exchange of [...this.#waiting]) {
      const waitMs = allowance.resumeAt - Date.now()
      if (waitMs > 0) {
        this.#pauseTimer = setTimeout(() => this.#pump(), waitMs)
        return
      }
      if (!connection.isReady) return connection.open()
      if (!exchange.isOver && !this.#admit(exchange)) return
    }
  }

  /** Sends the exchange if there is a slot for it. False if those behind it must wait as well. */
  #admit(exchange: Exchange): boolean {
    const { mode, id } = exchange.conversation
    const active = [...this.#active.values()]
    const pages = active.filter(({ conversation }) => conversation.mode === 'once').length
    const live = active.filter(({ conversation }) => conversation.mode === 'live').length
    const max = this.allowance.subscriptions(live)
    const isLastSlot = mode !== 'once' && active.length - pages >= max - 1
    if (isLastSlot && mode === 'live') this.#giveUp(exchange, { kind: 'busy', detail: NO_SLOT })
    if (isLastSlot && (mode === 'live' || active.length > 0)) return true
    if (id && this.#active.has(id)) return true
    const unanswered = this.#unanswered()
    if (unanswered.some(({ isAlone }) => isAlone || exchange.isAlone)) return false
    if (pages > 0 && (active.length >= max || (mode === 'once' && pages >= MAX_PAGES_IN_FLIGHT))) return false
    this.#send(exchange, id ?? `rx${++this.#serial}`)
    return true
  }

  #send(exchange: Exchange, id: string): void {
    const { auth } = this.connection
    this.#withdraw(exchange)
    const message = exchange.conversation.open(id)
    const filter = exchange.conversation.canShrink ? (message[2] as Filter) : undefined
    const bytes = filter ? byteLength(filter) : 0
    if (bytes > this.allowance.maxBytes) return this.#giveUp(exchange, TOO_LARGE)
    const limit = (message[2] as Filter | undefined)?.limit ?? 0
    exchange.attempt = {
      id,
      bytes,
      sentAt: Date.now(),
      round: this.#round,
      auth,
      session: auth?.session,
      limit,
      hasCompany: this.#unanswered().length > 0,
      progress: 0,
      quietMs: 0,
    }
    this.#active.set(id, exchange)
    this.allowance.sent(this.#active.size)
    this.#ticker ??= setInterval(() => this.#tick(), this.#timeoutMs / TICKS)
    this.connection.send(message)
    exchange.conversation.sent?.()
  }

  #tick(): void {
    for (const exchange of overdue(this.#unanswered(), this.#timeoutMs)) {
      const { attempt, conversation } = exchange
      if (!attempt) continue
      const allowedMs = conversation.patienceMs ?? this.#timeoutMs
      const { socket } = this.connection
      const fault: Fault = { kind: 'timeout', detail: attempt.notice ?? `no answer within ${allowedMs} ms` }
      // A socket that has carried nothing at all may be half-open.
      if (socket && socket.heardAt <= attempt.sentAt && !conversation.patienceMs) socket.fail(fault)
      else this.fail(exchange, fault)
    }
  }

  #route(message: RelayMessage, length: number): void {
    if (message.type === 'NOTICE') return this.#onNotice(message.text)
    const exchange = message.type === 'AUTH' ? undefined : this.#active.get(message.id ?? '')
    if (!exchange?.attempt) return
    if (message.type !== 'CLOSED') return exchange.conversation.message(message, length)
    const { attempt } = exchange
    attempt.isClosed = true
    const kind = readRefusal(message.reason)
    if (kind === 'busy') this.#onBusy(message.reason, exchange)
    exchange.conversation.message(message, length)
    const isProperEnd = attempt.hasEnded && message.reason === ''
    if (exchange.attempt === attempt && !isProperEnd)
      this.fail(exchange, { kind, detail: message.reason || 'closed with no reason' })
  }

  /** A NOTICE names no request, so it breaks all that are unanswered. */
  #onNotice(detail: string): void {
    const kind = detail === this.#chatter.harmless ? 'harmless' : readNotice(detail)
    if (kind === 'harmless' || this.#unanswered().some(({ conversation }) => conversation.noticed?.(detail))) return
    if (kind === 'busy') this.#onBusy(detail)
    // strfry refuses a subscription too many only after its EOSE.
    const isSuspect = ({ attempt, conversation }: Exchange): boolean =>
      !attempt?.answeredAt ||
      (kind === 'busy' && conversation.mode !== 'once' && Date.now() - attempt.answeredAt < this.#timeoutMs / 4)
    const suspects = [...this.#active.values()].filter(isSuspect)
    if (kind === 'unclear') {
      if (suspects.length > 0) this.#chatter.heard(detail)
      for (const { attempt } of suspects) if (attempt) attempt.notice = detail
      return
    }
    // Each suspect may draw the same NOTICE, and those must not strike the requests that go next.
    if (suspects.length > 1) this.allowance.pause(MOMENT_MS)
    for (const [exchange, verdict] of suspects.map((each) => [each, blame(kind, each, suspects)] as const)) {
      exchange.isAlone ||= verdict === 'unsure'
      this.fail(exchange, { kind: verdict === 'unsure' ? 'error' : kind, detail }, verdict !== 'guilty')
    }
  }

  #onBusy(detail: string, refused?: Exchange): void {
    this.allowance.refusedSubscription()
    this.#makeRoomForPages(detail, refused)
  }

  /** Live subscriptions that opened before the limit was known may hold every slot. */
  #makeRoomForPages(detail: string, refused?: Exchange): void {
    const live = [...this.#active.values()].filter((other) => other.conversation.mode === 'live' && other !== refused)
    for (const exchange of live.slice(this.allowance.subscriptions(live.length) - 1))
      this.#giveUp(exchange, { kind: 'busy', detail })
  }

  #onDown(fault: Fault): void {
    const broken = [...this.#active.values()]
    const shared = this.#unanswered().length > 1
    if (fault.kind === 'protocol') return this.#failAll(fault)
    this.#strike(fault)
    for (const exchange of [...this.#waiting]) {
      if (exchange.conversation.mode === 'raw') this.#giveUp(exchange, fault)
      else exchange.conversation.retrying?.(fault)
    }
    for (const exchange of broken) {
      // A relay that closes the socket over one request must not take the others with it every time.
      exchange.isAlone ||= shared && fault.kind === 'dropped' && exchange.failures > 0
      this.fail(exchange, fault)
    }
    this.#pump()
  }
}
