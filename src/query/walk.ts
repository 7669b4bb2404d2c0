import type { Window } from '../ledger/appetite'
import type { Bookmark } from '../ledger/checkpoint'
import { describe } from '../ledger/describe'
import { Goals } from '../ledger/goals'
import { type Failure, frontier, giveUpAll, type Ledger, owe, type Range, rangeOf, unread } from '../ledger/ledger'
import { arrivalsSince, catchUp, openLedger, outstanding, owedBy, type Plan, withAuthGap } from '../ledger/plan'
import { Reader } from '../ledger/reader'
import type { Snapshot } from '../ledger/stages'
import type { RelayStatus, Working } from '../ledger/status'
import type { NostrEvent } from '../protocol/event'
import type { Hint } from '../protocol/hints'
import { type Fault, toFailure } from '../relay/fault'
import type { PageResult } from '../relay/page-request'
import type { RequestQueue } from '../relay/queue'
import { nowInSeconds } from '../relay/time'
import { Receiver } from './delivery/receiver'
import type { Vetting } from './delivery/vetting'
import { Live, type LiveState } from './live'
import { Pager } from './pager'

/** Past this, the live subscription is closed, and what it would have brought is paged later. */
const MAX_LIVE_BACKLOG = 50_000

export interface WalkHost {
  readonly vetting: Vetting
  window(): Window
  /** Takes a valid event. False if this relay has sent it before. */
  accept(walk: Walk, event: NostrEvent, live: boolean): boolean
  changed(): void
}

function owesOutage({ spans }: Ledger): boolean {
  return spans.some(({ arrivals }) => arrivals === 'live')
}

/** One relay's part in one query: ties its pager, its live subscription and its receiver together. */
export class Walk {
  readonly queue: RequestQueue
  readonly url: string
  readonly #plan: Plan
  readonly #host: WalkHost
  readonly #reader: Reader
  readonly #receiver: Receiver
  readonly #pager: Pager
  readonly #live: Live | undefined
  /** What a checkpoint owes beyond the filters' limits, which starting again would otherwise forget. */
  readonly #beyondLimits: readonly Range[]
  #edits = 0
  #at = nowInSeconds()
  readonly #startedAt = this.#at
  #outageStart = this.#at
  #requests = 0
  #phase: Working['state'] = 'connecting'
  #hints: readonly Hint[] = []
  /** History waits for the live subscription, so that nothing falls between them. */
  #mayPage: boolean
  #stopped: Failure | undefined
  /** Stands for the last status taken. */
  #told = ''

  constructor(queue: RequestQueue, plan: Plan, bookmark: Bookmark | undefined, host: WalkHost) {
    const { url, settings } = queue.connection
    const goals = new Goals(plan, bookmark?.cutoffs)
    const ledger = goals.trim(openLedger(plan, bookmark))
    this.queue = queue
    this.url = url
    this.#plan = plan
    this.#host = host
    this.#beyondLimits = ledger.spans.filter(
      ({ part, arrivals }) => arrivals && plan.filters[part]?.limit !== undefined,
    )
    this.#reader = new Reader(bookmark?.readAs)
    const receiver = new Receiver(goals, this.#snapshot(ledger), {
      keepsEvents: plan.reconcile,
      vet: (events, isUnwanted) => settings.verifier && host.vetting.vet(events, settings.verifier, isUnwanted),
      accept: (event, live) => host.accept(this, event, live),
      verified: () => host.changed(),
      failed: (fault) => this.#abandon(fault),
    })
    this.#receiver = receiver
    this.#pager = new Pager(queue, ledger, {
      plan,
      receiver,
      reader: this.#reader,
      window: () => host.window(),
      sent: () => {
        this.#requests++
        this.#enter('paging')
      },
      retrying: ({ kind }) => this.#enter(kind === 'auth' || kind === 'restricted' ? 'authenticating' : 'retrying'),
      admit: (result) => this.#admit(result),
      edit: (edited) => this.#edit(edited),
      abandon: (fault) => this.#abandon(fault),
    })
    this.#live = Live.of(queue, plan, {
      sent: () => this.#requests++,
      rejected: (event) => receiver.reject(event),
      event: (part, event, bytes) => {
        if (receiver.backlog > MAX_LIVE_BACKLOG) return false
        receiver.receive({ ...rangeOf({}, part), arrivals: 'live' }, [event], bytes)
        return true
      },
      askedForAuth: () => this.#onLiveAuthHint(),
      changed: (live) => this.#onLiveChange(live),
      alive: (at) => this.#onAlive(at),
    })
    this.#mayPage = !this.#live
    // Checkpoints must say when listening began, even if the relay never answers.
    if (this.#live) this.#edit(ledger)
  }

  get isBusy(): boolean {
    return this.#pager.isBusy || this.#receiver.backlog > 0
  }

  get isLive(): boolean {
    return this.#live !== undefined && !this.#stopped
  }

  /** The newest second from which history can still come, or -1. */
  get frontier(): number {
    return frontier(unread(this.#receiver.stages.verified.ledger).filter(({ arrivals }) => arrivals !== 'live'))
  }

  /** Nothing is owed, and all that came has reached the subscriber. */
  get #isDelivered(): boolean {
    const { edits, ledger } = this.#receiver.stages.delivered
    return edits === this.#edits && ledger.spans.length === 0
  }

  get #isCatchingUp(): boolean {
    return owesOutage(this.#pager.ledger)
  }

  pump(): void {
    if (this.#mayPage && !this.#stopped) this.#pager.pump()
  }

  /** Tells the walk that every event newer than `second` has been delivered. True if its bookmark has moved. */
  deliveredAbove(second: number): boolean {
    const { stages } = this.#receiver
    const before = stages.delivered
    stages.deliverAbove(second)
    return stages.delivered !== before
  }

  bookmark(scope: string): Bookmark {
    const { goals, stages } = this.#receiver
    const { ledger, at, readAs = '' } = stages.delivered
    return {
      at,
      readAs,
      scope,
      evidence: goals.evidence(ledger),
      owed: owedBy(this.#plan, ledger),
      cutoffs: goals.cutoffs(),
    }
  }

  /** The status, if it has changed since the last call. */
  takeStatus(): RelayStatus | undefined {
    const { goals, stages, tally } = this.#receiver
    const liveState = this.#stopped ? undefined : this.#live?.state
    const isOpening = liveState === 'opening'
    const isDone = this.#isDelivered && !isOpening
    const paused = !this.isBusy && !isOpening
    const state = isOpening && this.#mayPage ? 'retrying' : this.#phase
    const { ledger, at, readAs, edits } = stages.verified
    const told = `${edits} ${liveState} ${isDone || state + paused}`
    if (told === this.#told) return undefined
    this.#told = told

    const liveFault = this.#live?.fault
    const outage = this.#live && (this.#stopped ?? (liveFault && toFailure(liveFault)))
    const missed = outage ? arrivalsSince(this.#plan, at, 'live').map((range) => ({ ...range, ...outage })) : []
    const isBehind = this.#live && (liveState !== 'open' || owesOutage(ledger) || this.#isCatchingUp)
    return {
      ...tally,
      requests: this.#requests,
      ...(readAs && { authenticatedAs: readAs }),
      ...(ledger.contradicted && { contradicted: true }),
      ...(isBehind && { behindSince: this.#stopped ? at : Math.min(at, this.#outageStart) }),
      ...describe(this.url, this.#plan, goals, ledger, isDone ? { missed } : { state, hints: this.#hints, paused }),
    }
  }

  /** Ends the walk. With `isDiscarding`, events that were handed on but not yet delivered never will be. */
  stop(failure: Failure, isDiscarding = false): void {
    const hadEnded = this.#isDelivered && !this.isLive
    const { verified, delivered } = this.#receiver.stages
    this.close(failure)
    if (hadEnded) return
    const from = isDiscarding ? delivered : verified
    const owed = isDiscarding ? outstanding(this.#plan, unread(from.ledger)) : undefined
    const snapshot = { ...from, ledger: giveUpAll(from.ledger, failure, owed), edits: ++this.#edits }
    if (isDiscarding) this.#receiver.reset(snapshot)
    else this.#receiver.mark(snapshot)
  }

  /** Lets go of the relay. */
  close(failure: Failure): void {
    this.#stopped ??= failure
    this.#live?.close()
    this.#receiver.discard()
    this.#pager.adopt({ ...this.#pager.ledger, spans: [] })
  }

  #enter(phase: Working['state']): void {
    this.#phase = phase
    this.#host.changed()
  }

  #snapshot(ledger: Ledger): Snapshot {
    return { ledger, edits: this.#edits, at: this.#at, readAs: this.#reader.readAs }
  }

  #edit(ledger: Ledger): void {
    this.#edits++
    this.#pager.adopt(ledger)
    this.#receiver.mark(this.#snapshot(ledger))
    this.#host.changed()
  }

  #admit({ page, readAs, askedForAuth }: PageResult): boolean {
    const verdict = this.#reader.judge(readAs, askedForAuth)
    this.#hints = page.hints
    this.#phase = 'paging'
    if (this.#reader.needsAuth && readAs) this.#live?.renewAs(readAs)
    if (verdict === 'restart') this.#restart()
    if (verdict === 'doubt') {
      for (const part of this.#plan.filters.keys()) {
        this.#pager.adopt(withAuthGap(this.#pager.ledger, this.#plan, part, 'the sign-in keeps getting lost'))
      }
    }
    return verdict !== 'restart'
  }

  #restart(): void {
    const receiver = this.#receiver
    const fresh = owe(openLedger(this.#plan, undefined, this.#pager.ledger.nextId), this.#beyondLimits)
    receiver.goals = new Goals(this.#plan)
    const ledger = receiver.goals.trim(this.#live ? catchUp(fresh, this.#plan, this.#startedAt) : fresh)
    receiver.reset(this.#snapshot(ledger))
    this.#edit(ledger)
  }

  #abandon(fault: Fault): void {
    const failure = toFailure(fault)
    if (fault.kind === 'aborted') return this.stop(failure)
    let { ledger } = this.#pager
    if (fault.kind === 'protocol') {
      // A flood is not worth verifying. What is unverified was still owed at the last verified snapshot.
      const { verified } = this.#receiver.stages
      this.#receiver.discard()
      this.#at = verified.at
      ledger = { ...verified.ledger, nextId: ledger.nextId }
    }
    this.#edit(giveUpAll(ledger, failure))
  }

  #onAlive(at: number): void {
    if (at <= this.#at) return
    // After a suspension, a frame that lay unread is no sign that the subscription has lasted.
    const longestQuiet = this.queue.connection.settings.heartbeatMs / 500 + this.#plan.marginSeconds / 2
    if (at - this.#at > longestQuiet + 1) return this.#onLiveChange({ state: 'open' })
    this.#at = at
    this.#receiver.mark(this.#snapshot(this.#pager.ledger))
  }

  #onLiveChange({ state, fault }: { state: LiveState; fault?: Fault | undefined }): void {
    const since = this.#at
    if (!this.#isCatchingUp) this.#outageStart = since
    if (state === 'open' || (state === 'polling' && !this.#isCatchingUp)) {
      this.#at = nowInSeconds()
      if (this.#mayPage) this.#edit(catchUp(this.#pager.ledger, this.#plan, since))
    }
    if (fault?.isRelayWide && (this.#pager.ledger.spans.length > 0 || fault.kind === 'aborted')) this.#abandon(fault)
    if (state === 'opening' && !this.#mayPage) this.#phase = 'retrying'
    this.#mayPage ||= state !== 'opening'
    this.#host.changed()
  }

  /** Only a page can lead to a sign-in, and with `limit: 0` there would be none. */
  #onLiveAuthHint(): void {
    const { ledger } = this.#pager
    this.#reader.needsAuth = true
    if (ledger.spans.length === 0) this.#edit(catchUp(ledger, { ...this.#plan, marginSeconds: 0 }, this.#at))
  }
}
