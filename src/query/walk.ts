import type { Bookmark } from '../paging/checkpoint'
import { describe } from '../paging/describe'
import { Goals } from '../paging/goals'
import {
  type Failure,
  frontier,
  giveUpAll,
  type Ledger,
  type Range,
  rangeOf,
  type Span,
  spansOver,
  toFilter,
  unread,
  withGap,
} from '../paging/ledger'
import { arrivalsSince, catchUp, openLedger, outstanding, owedBy, type Plan } from '../paging/plan'
import { DEFAULT_LIMIT, limitFor, MODEST_LIMIT } from '../paging/request'
import type { RelayStatus, Working } from '../paging/status'
import type { NostrEvent } from '../protocol/event'
import type { Hint } from '../protocol/hints'
import { type Fault, toFailure } from '../relay/fault'
import type { PageResult } from '../relay/page-request'
import type { RequestQueue } from '../relay/queue'
import { nowInSeconds } from '../relay/time'
import { Intake } from './intake'
import { Live } from './live'
import { Pager } from './pager'
import type { QueryOptions } from './types'
import type { Vetting } from './vetting'

/** No REQ is sent while this many of a relay's events wait for their signature check. */
export const MAX_BACKLOG = 4000
export const MAX_LIVE_BACKLOG = 50_000
/** Forgeries since the last valid event. A page with any counts as at least 50. */
export const MAX_FORGERIES = 10_000
const BYTES_PER_EVENT = 2048
const MAX_RESTARTS = 3
const MAX_REJECTED_IDS = 10_000

export interface WalkHost {
  readonly options: QueryOptions
  readonly vetting: Vetting
  /** How many more events of history are wanted, and the second below which enough are already in hand. */
  window(): { readonly size: number; readonly cutoff: number }
  /** Takes a valid event. False if this relay has sent it before. */
  accept(walk: Walk, event: NostrEvent, live: boolean): boolean
  changed(): void
}

/** The walk as it stood after a page. It is true once all the events before it have been delivered. */
interface Snapshot {
  readonly ledger: Ledger
  readonly edits: number
  readonly at: number
  readonly readAs: string | undefined
  /** The oldest event of history that it vouches for. */
  readonly oldest: number
}

/**
 * One relay's part in one query. Its ledger exists at three stages: the pager's, which runs ahead; `#verified`, whose
 * events have all been checked and handed on; and `#delivered`, whose events have all reached the subscriber.
 * Only the last may say that the relay is complete, or go into a checkpoint.
 */
export class Walk {
  readonly queue: RequestQueue
  readonly #plan: Plan
  readonly #host: WalkHost
  readonly #pager: Pager
  readonly #intake = new Intake()
  readonly #live: Live | undefined
  readonly #tally: { events: number; requests: number; rejected: number; oldest?: number } = {
    events: 0,
    requests: 0,
    rejected: 0,
  }
  readonly #rejectedIds = new Set<string>()
  #goals: Goals
  #known: NostrEvent[] = []
  #verified: Snapshot
  #delivered: Snapshot
  #undelivered: Snapshot[] = []
  #edits = 0
  /** Up to this Unix time, new arrivals are in the ledger or came live. */
  #at = nowInSeconds()
  /** The public key as which every page was read, '' if there is none, or undefined before the first page. */
  #readAs: string | undefined
  #needsAuth = false
  #restarts = 0
  #forgeries = 0
  #oldest = Infinity
  #phase: Working['state'] = 'connecting'
  #hints: readonly Hint[] = []
  /** History waits for the live subscription, so that nothing falls between them. */
  #mayPage: boolean
  #stopped: Failure | undefined
  #generation = 0
  #wasPaused = false
  #isNews = true

  constructor(queue: RequestQueue, plan: Plan, bookmark: Bookmark | undefined, host: WalkHost) {
    this.queue = queue
    this.#plan = plan
    this.#host = host
    this.#goals = new Goals(plan)
    this.#readAs = bookmark?.readAs
    const sent = (): void => {
      this.#tally.requests++
    }
    const rejected = (event?: NostrEvent): void => this.#reject(event)
    this.#pager = new Pager(queue, this.#goals.trim(openLedger(plan, bookmark)), {
      plan,
      confirmFinish: host.options.confirmFinish ?? false,
      needs: (span) => this.#needs(span),
      wantsMuch: (span) => !this.#goals.quotaFor(span) && !span.lists.ids && host.window().size > MAX_BACKLOG,
      pageSize: (span) => this.#pageSize(span),
      needsAuth: () => this.#needsAuth,
      known: () => this.#known,
      sent: () => {
        sent()
        this.#setPhase('paging')
      },
      events: (span, events, bytes) => this.#receive(span, events, bytes),
      rejected,
      retrying: ({ kind }) => this.#setPhase(kind === 'auth' || kind === 'restricted' ? 'authenticating' : 'retrying'),
      admit: (result) => this.#admit(result),
      edited: () => this.#edit(this.#pager.ledger),
      abandon: (fault) => this.#abandon(fault),
    })
    this.#verified = this.#delivered = this.#snapshot()
    const feeds = plan.filters
      .flatMap((filter, part) => spansOver(rangeOf(filter, part)))
      .map((span) => ({ part: span.part, filter: toFilter(span) }))
    this.#live =
      host.options.live && feeds.length > 0
        ? new Live(queue, feeds, {
            sent,
            rejected,
            event: (part, event, bytes) => this.#receiveLive(part, event, bytes),
            askedForAuth: () => this.#onLiveAuthHint(),
            changed: () => this.#onLiveChange(),
            alive: (at) => this.#onAlive(at),
          })
        : undefined
    this.#mayPage = !this.#live
  }

  get url(): string {
    return this.queue.connection.url
  }

  get isBusy(): boolean {
    return this.#pager.isBusy || this.#intake.backlog > 0
  }

  get isLive(): boolean {
    return this.#live !== undefined && !this.#stopped
  }

  /** The newest second from which history can still come, or -1. */
  get frontier(): number {
    return frontier(unread(this.#verified.ledger).filter(({ arrivals }) => arrivals !== 'live'))
  }

  pump(): void {
    if (this.#mayPage && !this.#stopped) this.#pager.pump()
  }

  /** Tells the walk that every event newer than `second` has been delivered. True if its bookmark has moved. */
  deliveredAbove(second: number): boolean {
    const before = this.#delivered
    while ((this.#undelivered[0]?.oldest ?? -1) > second) this.#delivered = this.#undelivered.shift() as Snapshot
    this.#isNews ||= this.#delivered.edits !== before.edits && this.#delivered.ledger.spans.length === 0
    return this.#delivered !== before
  }

  bookmark(scope: string): Bookmark {
    const { ledger, at, readAs = '' } = this.#delivered
    return { at, readAs, scope, evidence: this.#goals.evidence(ledger), owed: owedBy(this.#plan, ledger) }
  }

  /** The status, if it has changed since the last call. */
  takeStatus(): RelayStatus | undefined {
    const liveState = this.#stopped ? undefined : this.#live?.state
    const isDone =
      this.#delivered.edits === this.#edits && this.#delivered.ledger.spans.length === 0 && liveState !== 'opening'
    const paused = !isDone && !this.isBusy && liveState !== 'opening'
    if (!this.#isNews && paused === this.#wasPaused) return undefined
    this.#isNews = false
    this.#wasPaused = paused

    const { ledger, at, readAs } = isDone ? this.#delivered : this.#verified
    const liveFault = this.#live?.fault
    const outage = this.#live && (this.#stopped ?? (liveFault && toFailure(liveFault)))
    const missed = outage ? arrivalsSince(this.#plan, at, 'live').map((range) => ({ ...range, ...outage })) : []
    const catchingUp = this.#pager.ledger.spans.filter(({ arrivals }) => arrivals === 'live')
    const isBehind = this.#live && (liveState !== 'open' || catchingUp.length > 0)
    const state = liveState === 'opening' && this.#mayPage ? 'retrying' : this.#phase
    return {
      ...this.#tally,
      ...(readAs && { authenticatedAs: readAs }),
      ...(ledger.contradicted && { contradicted: true }),
      ...(isBehind && { behindSince: Math.min(at, this.#outageStart ?? at) }),
      ...describe(
        this.url,
        this.#plan,
        this.#goals,
        ledger,
        isDone ? { missed } : { state, hints: this.#hints, paused },
      ),
    }
  }

  #outageStart: number | undefined

  /** Ends the walk. With `isDiscarding`, events that were handed on but not yet delivered never will be. */
  stop(failure: Failure, isDiscarding = false): void {
    const delivered = this.#delivered
    const isWhole = delivered.edits === this.#edits && delivered.ledger.spans.length === 0
    const wasLive = this.isLive
    this.close(failure)
    if (isWhole && !wasLive) return
    const from = isDiscarding ? delivered : this.#verified
    const owed = isDiscarding ? outstanding(this.#plan, unread(from.ledger)) : unread(from.ledger)
    const ledger = giveUpAll({ ...from.ledger, spans: owed as Span[] }, failure)
    const snapshot = { ...from, ledger, edits: ++this.#edits }
    if (isDiscarding) {
      this.#verified = this.#delivered = snapshot
      this.#undelivered = []
    } else this.#commit(snapshot)
    this.#isNews = true
    this.#host.changed()
  }

  /** Lets go of the relay. */
  close(failure: Failure): void {
    this.#stopped ??= failure
    this.#generation++
    this.#live?.close()
    this.#intake.clear()
    this.#pager.adopt({ ...this.#pager.ledger, spans: [] })
  }

  #needs(span: Span): boolean {
    const { backlog } = this.#intake
    if (span.reconcile === 'check') return backlog === 0 && unread(this.#pager.ledger).length === 0
    if (backlog >= MAX_BACKLOG) return false
    if (span.arrivals === 'live') return true
    const { size, cutoff } = this.#host.window()
    const quota = this.#goals.quotaFor(span)
    // Events that are still being verified may be all that was needed.
    const mayHaveEnough =
      backlog > 0 && backlog >= Math.min(size, quota?.shortfall ?? Infinity, span.lists.ids && span.edge ? 0 : Infinity)
    return size > 0 && span.until >= cutoff && !mayHaveEnough && (quota?.needs(span.until) ?? true)
  }

  #pageSize(span: Span): number {
    const quota = this.#goals.quotaFor(span)
    const forDemand = this.#host.window().size < MODEST_LIMIT && span.arrivals !== 'live' ? MODEST_LIMIT : DEFAULT_LIMIT
    return Math.min(forDemand, quota ? limitFor(span.lists, quota.limit) : Infinity)
  }

  #setPhase(phase: Working['state']): void {
    this.#isNews ||= phase !== this.#phase
    this.#phase = phase
    this.#host.changed()
  }

  /** The overlap of pages shows a bad event twice, and it should count once. */
  #reject(event?: NostrEvent): void {
    if (event && this.#rejectedIds.has(event.id)) return
    if (event && this.#rejectedIds.size < MAX_REJECTED_IDS) this.#rejectedIds.add(event.id)
    this.#tally.rejected++
  }

  #receive(range: Range, events: NostrEvent[], bytes: number): void {
    const { verifier } = this.queue.connection.settings
    const generation = this.#generation
    const goals = this.#goals
    const take = (verdicts?: boolean[]) => (): void => {
      const valid = verdicts ? events.filter((event, index) => verdicts[index] || this.#reject(event)) : events
      if (valid.length < events.length && range.arrivals !== 'live')
        this.#forgeries += Math.max(50, events.length - valid.length)
      if (this.#plan.reconcile) for (const event of valid) this.#known.push({ ...event, content: '', sig: '' })
      this.#handOn(goals.offer(range, valid), range.arrivals === 'live')
      if (this.#forgeries > MAX_FORGERIES)
        this.#abandon({ kind: 'protocol', detail: 'the relay sends forgeries without end' })
    }
    const failed = (error: unknown) => (): void =>
      this.stop({ reason: 'aborted', detail: `the verify function threw: ${error}` })
    const step = verifier
      ? this.#host.vetting.vet(events, verifier, () => generation !== this.#generation).then(take, failed)
      : take()
    this.#intake.add(step, Math.max(events.length, Math.floor(bytes / BYTES_PER_EVENT)))
  }

  #handOn(events: readonly NostrEvent[], live: boolean): void {
    const tally = this.#tally
    for (const event of events) {
      if (!live) this.#oldest = Math.min(this.#oldest, event.created_at)
      if (!this.#host.accept(this, event, live)) continue
      tally.events++
      tally.oldest = Math.min(tally.oldest ?? Infinity, event.created_at)
      this.#forgeries = 0
    }
    this.#host.changed()
  }

  #snapshot(): Snapshot {
    return { ledger: this.#pager.ledger, edits: this.#edits, at: this.#at, readAs: this.#readAs, oldest: Infinity }
  }

  #edit(ledger: Ledger): void {
    this.#pager.adopt(ledger)
    this.#edits++
    this.#mark()
  }

  #mark(): void {
    const snapshot = this.#snapshot()
    const goals = this.#goals
    this.#intake.add(() => goals === this.#goals && this.#commit(snapshot))
    this.#host.changed()
  }

  #commit(snapshot: Snapshot): void {
    this.#handOn(this.#goals.release(snapshot.ledger), false)
    this.#pager.adopt(this.#goals.trim(this.#pager.ledger))
    this.#isNews ||= snapshot.edits !== this.#verified.edits
    this.#verified = { ...snapshot, ledger: this.#goals.trim(snapshot.ledger), oldest: this.#oldest }
    // Snapshots that wait for the same event would be passed together, so only the last is of use.
    if (this.#undelivered.at(-1)?.oldest === this.#oldest) this.#undelivered.pop()
    this.#undelivered.push(this.#verified)
  }

  /** After a sign-in that the relay asked for, all that was read without it is read again. */
  #admit({ page, readAs, askedForAuth }: PageResult): boolean {
    this.#hints = page.hints
    this.#phase = 'paging'
    this.#needsAuth ||= askedForAuth
    const isSameReader = (this.#readAs ?? readAs) === readAs
    this.#readAs = isSameReader ? readAs : ''
    if (!this.#needsAuth || !readAs) return true
    this.#live?.renewAs(readAs)
    if (isSameReader) return true
    let { ledger } = this.#pager
    if (++this.#restarts > MAX_RESTARTS) {
      for (const [part, filter] of this.#plan.filters.entries()) {
        ledger = withGap(ledger, rangeOf(filter, part), { reason: 'auth', detail: 'the sign-in keeps getting lost' })
      }
      this.#pager.adopt(ledger)
      return true
    }
    const fresh = openLedger(this.#plan, undefined, ledger.nextId)
    this.#goals = new Goals(this.#plan)
    this.#readAs = undefined
    this.#edit(this.#goals.trim(this.#live ? catchUp(fresh, this.#plan, this.#outageStart ?? this.#at) : fresh))
    return false
  }

  #abandon(fault: Fault): void {
    if (fault.kind === 'aborted') return this.stop(toFailure(fault))
    if (fault.kind !== 'protocol') return this.#edit(giveUpAll(this.#pager.ledger, toFailure(fault)))
    // A flood is not worth verifying. What has not been verified is owed again, and so is in the gaps.
    this.#generation++
    this.#intake.clear()
    this.#forgeries = 0
    this.#at = this.#verified.at
    this.#edit(giveUpAll({ ...this.#verified.ledger, nextId: this.#pager.ledger.nextId }, toFailure(fault)))
  }

  #receiveLive(part: number, event: NostrEvent, bytes: number): boolean {
    if (this.#intake.backlog > MAX_LIVE_BACKLOG) return false
    this.#receive({ ...rangeOf({}, part), arrivals: 'live' }, [event], bytes)
    if (this.#live?.state === 'open') this.#onAlive(nowInSeconds())
    return true
  }

  #onAlive(at: number): void {
    if (at <= this.#at) return
    this.#at = at
    this.#mark()
  }

  #onLiveChange(): void {
    const { state, fault } = this.#live as Live
    const { ledger } = this.#pager
    const isCatchingUp = ledger.spans.some(({ arrivals }) => arrivals === 'live')
    if (!isCatchingUp) this.#outageStart = this.#at
    if (state === 'open' || (state === 'polling' && !isCatchingUp)) {
      const at = this.#at
      this.#at = nowInSeconds()
      if (this.#mayPage) this.#edit(catchUp(ledger, this.#plan, at))
    }
    if (fault?.isRelayWide) this.#abandon(fault)
    if (state === 'opening' && !this.#mayPage) this.#phase = 'retrying'
    this.#mayPage ||= state !== 'opening'
    this.#isNews = true
    this.#host.changed()
  }

  /** Only a page can lead to a sign-in, and with `limit: 0` there would be none. */
  #onLiveAuthHint(): void {
    this.#needsAuth = true
    if (this.#pager.ledger.spans.length === 0)
      this.#edit(catchUp(this.#pager.ledger, { ...this.#plan, marginSeconds: 0 }, this.#at))
  }
}
