import { apply } from '../ledger/apply'
import { describe } from '../ledger/describe'
import type { Input } from '../ledger/input'
import type { Failure, Habits, Ledger, Plan } from '../ledger/ledger'
import { type Demand, next, nextSplit } from '../ledger/next'
import { open, type Seed } from '../ledger/open'
import { arrivalsOf } from '../ledger/outages'
import { frontier } from '../ledger/read'
import type { RelayStatus, Working } from '../ledger/status'
import type { Hint } from '../protocol/hints'
import { type Fault, toFailure } from '../relay/fault'
import type { RequestQueue } from '../relay/queue'
import { nowInSeconds } from '../relay/time'
import type { Merge } from './delivery/merge'
import { Receiver } from './delivery/receiver'
import { type Flight, fly } from './flight'
import type { Line, LiveState, News } from './line'
import { Live } from './live'

/** What the queries of a pool have learned of each relay. */
const habits = new WeakMap<RequestQueue, Habits>()

function owesOutage({ spans }: Ledger): boolean {
  return spans.some(({ origin }) => origin === 'outage')
}

function asOfIn({ filters, openedAt }: Ledger): number {
  return filters[0]?.asOf ?? openedAt
}

/** One relay's part in one query. It holds the ledger, sends what that calls for, and tells it what happens. */
export class Walk implements Line {
  readonly queue: RequestQueue
  readonly url: string
  readonly receiver: Receiver
  ledger: Ledger
  readonly #merge: Merge
  readonly #live: Live | undefined
  /** By span id. */
  readonly #flights = new Map<number, Flight>()
  #edits = 0
  #outageStart: number
  #requests = 0
  #phase: Working['state'] = 'connecting'
  #hints: readonly Hint[] = []
  /** History waits for the live subscription, so that nothing falls between them. */
  #mayPage: boolean
  #stopped: Failure | undefined
  /** Stands for the last status taken. */
  #told = ''
  /** Something has happened since. A query of many relays spends nothing on those that are quiet. */
  #hasNews = true
  #pumpedFor: Merge['outlet']['wanted'] | undefined

  constructor(queue: RequestQueue, plan: Plan, seed: Seed | undefined, merge: Merge) {
    const { url, settings } = queue.connection
    this.queue = queue
    this.url = url
    this.ledger = open(
      { ...plan, isEager: queue.connection.policy === 'eager' },
      nowInSeconds(),
      seed,
      habits.get(queue),
    )
    this.#merge = merge
    this.#outageStart = this.ledger.openedAt
    this.receiver = new Receiver(url, settings.verifier, merge, { ledger: this.ledger, edits: 0 }, this.dispatch)
    this.#live = Live.of(this)
    this.#mayPage = !this.#live
    // Checkpoints must say when listening began, even if the relay never answers.
    if (this.#live) this.#write({ type: 'listening', at: this.ledger.openedAt })
  }

  get isBusy(): boolean {
    return this.#flights.size > 0 || this.receiver.backlog > 0
  }

  get isLive(): boolean {
    return this.#live !== undefined && !this.#stopped
  }

  /** The newest second from which history can still come, or -1. */
  get frontier(): number {
    return frontier(this.receiver.verified.ledger, ({ origin }) => origin !== 'outage')
  }

  get demand(): Demand {
    const { size, cutoff } = this.#merge.outlet.wanted
    return { size, cutoff, backlog: this.receiver.backlog, limits: this.receiver.quotas.byFilter }
  }

  /** Nothing is owed, and all that came has reached the subscriber. */
  get #isDelivered(): boolean {
    const { edits, ledger } = this.receiver.delivered
    return edits === this.#edits && ledger.spans.length === 0
  }

  readonly dispatch = (message: Input | News): void => {
    switch (message.type) {
      case 'events':
        this.receiver.receive(message.part, message.events, message.bytes)
        break
      case 'rejected':
        return this.receiver.reject(message.event)
      case 'sent':
        this.#requests++
        if (message.isLive) return
        this.#phase = 'paging'
        break
      case 'retrying':
        this.#phase = ['auth', 'restricted'].includes(message.fault.kind) ? 'authenticating' : 'retrying'
        break
      case 'answered':
        this.#onAnswer(message)
        break
      case 'broken':
        this.#abandon(message.fault)
        break
      case 'live':
        this.#onLiveChange(message.state, message.fault)
        break
      case 'heard':
        return this.#onHeard(message.at)
      case 'verified':
        break
      default:
        this.#write(message)
    }
    this.#stir()
  }

  /** Sends the requests that the ledger and the demand call for. */
  pump(): void {
    const { wanted } = this.#merge.outlet
    const isSame = wanted.size === this.#pumpedFor?.size && wanted.cutoff === this.#pumpedFor.cutoff
    if (!this.#mayPage || this.#stopped || isSame) return
    const { demand } = this
    const flights = this.#flights
    for (;;) {
      for (const span of next(this.ledger, demand, flights)) {
        flights.set(span.id, fly(this, span))
        this.#hasNews = true
      }
      const split = nextSplit(this.ledger, demand, flights.size)
      if (!split) break
      this.#write({ type: 'split', span: split.id })
    }
    this.#pumpedFor = wanted
  }

  /** Tells the walk that every event newer than `second` has been delivered. True if its bookmark has moved. */
  deliveredAbove(second: number): boolean {
    const hasMoved = this.receiver.deliverAbove(second)
    this.#hasNews ||= hasMoved
    return hasMoved
  }

  /** The status, if it has changed since the last call. */
  takeStatus(): RelayStatus | undefined {
    if (!this.#hasNews) return undefined
    this.#hasNews = false
    const { verified, tally } = this.receiver
    const liveState = this.#stopped ? undefined : this.#live?.state
    const isOpening = liveState === 'opening'
    const isDone = this.#isDelivered && !isOpening
    const paused = !this.isBusy && !isOpening
    const state = isOpening && this.#mayPage ? 'retrying' : this.#phase
    const { ledger, edits } = verified
    const told = `${edits} ${liveState} ${isDone || state + paused}`
    if (told === this.#told) return undefined
    this.#told = told

    const at = asOfIn(ledger)
    const liveFault = this.#live?.fault
    const outage = this.#live && (this.#stopped ?? (liveFault && toFailure(liveFault)))
    const missed = outage
      ? ledger.filters
          .flatMap((asked) => arrivalsOf(asked, ledger.plan.marginSeconds, 'outage'))
          .map((part) => ({ ...part, ...outage }))
      : []
    const isBehind = this.#live && (liveState !== 'open' || owesOutage(ledger) || owesOutage(this.ledger))
    const { pubkey } = ledger.identity
    return {
      ...tally,
      requests: this.#requests,
      ...(pubkey && { authenticatedAs: pubkey }),
      ...(ledger.traits.isContradicted && { contradicted: true }),
      ...(isBehind && { behindSince: this.#stopped ? at : Math.min(at, this.#outageStart) }),
      ...describe(this.url, ledger, isDone ? { missed } : { state, hints: this.#hints, paused }),
    }
  }

  /** Ends the walk. With `isDiscarding`, events that were handed on but not yet delivered never will be. */
  stop(failure: Failure, isDiscarding = false): void {
    const hadEnded = this.#isDelivered && !this.isLive
    const { verified, delivered } = this.receiver
    this.close(failure)
    if (!hadEnded)
      this.#write({ type: 'abandon', ...failure, isDiscarding }, (isDiscarding ? delivered : verified).ledger)
  }

  /** Lets go of the relay. */
  close(failure: Failure): void {
    this.#stopped ??= failure
    this.#live?.close()
    this.receiver.discard()
    for (const id of this.#flights.keys()) this.#land(id)
  }

  /** The only place where the ledger changes. `from` goes back to a snapshot, whose later events have been dropped. */
  #write(input: Input, from = this.ledger): void {
    const { ledger, rule, filter } = apply(from, input)
    if ('span' in input && input.type !== 'split' && rule !== 'stale') this.#land(input.span)
    if (ledger.traits.habits !== from.traits.habits)
      habits.set(this.queue, { ...habits.get(this.queue), ...ledger.traits.habits })
    const isEdit = input.type !== 'split' && (ledger.spans !== this.ledger.spans || ledger.gaps !== this.ledger.gaps)
    this.ledger = ledger
    // Whatever else has changed can wait for the next snapshot.
    if (!isEdit && input.type !== 'listening') return
    if (isEdit) this.#edits++
    for (const id of this.#flights.keys()) if (!ledger.spans.some((span) => span.id === id)) this.#land(id)
    const snapshot = { ledger, edits: this.#edits }
    const isDiscarding = input.type === 'abandon' && input.isDiscarding
    if (isDiscarding || rule === 'read-again') this.receiver.reset(snapshot)
    if (!isDiscarding) this.receiver.mark(snapshot, filter)
    this.#stir()
  }

  #land(id: number): void {
    this.#flights.get(id)?.cancel()
    this.#flights.delete(id)
  }

  #stir(): void {
    this.#hasNews = true
    this.#pumpedFor = undefined
    this.#merge.wake()
  }

  #onAnswer({ hints, pubkey, wasAsked }: Extract<News, { type: 'answered' }>): void {
    this.#hints = hints
    this.#phase = 'paging'
    if (pubkey && (wasAsked || this.ledger.identity.isNeeded)) this.#live?.renewAs(pubkey)
    this.#write({ type: 'read-as', pubkey, wasAsked })
  }

  #abandon(fault: Fault): void {
    const failure = toFailure(fault)
    if (fault.kind === 'aborted') return this.stop(failure)
    // A flood is not worth verifying. What is unverified was still owed at the last verified snapshot.
    const isFlood = fault.kind === 'protocol'
    if (isFlood) this.receiver.discard()
    this.#write({ type: 'abandon', ...failure }, isFlood ? this.receiver.verified.ledger : this.ledger)
  }

  #onHeard(at: number): void {
    const quiet = at - asOfIn(this.ledger)
    // After a suspension, a frame that lay unread is no sign that the subscription has lasted.
    const longestQuiet = this.queue.connection.settings.heartbeatMs / 500 + this.ledger.plan.marginSeconds / 2
    if (quiet > longestQuiet + 1) this.#onLiveChange('open')
    else if (quiet > 0) this.#write({ type: 'listening', at })
  }

  #onLiveChange(state: LiveState, fault?: Fault): void {
    const isCatchingUp = owesOutage(this.ledger)
    if (!isCatchingUp) this.#outageStart = asOfIn(this.ledger)
    if (state === 'open' || (state === 'polling' && !isCatchingUp)) {
      this.#write({ type: this.#mayPage ? 'outage' : 'listening', at: nowInSeconds() })
    }
    if (fault?.isRelayWide && (this.ledger.spans.length > 0 || fault.kind === 'aborted')) this.#abandon(fault)
    if (state === 'opening' && !this.#mayPage) this.#phase = 'retrying'
    this.#mayPage ||= state !== 'opening'
  }
}
