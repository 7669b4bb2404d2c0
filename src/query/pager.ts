import { type Appetite, isWanted, isWantedInBulk, pageSizeFor, type Window } from '../ledger/appetite'
import { ASSUMED_CAP } from '../ledger/capacity'
import { giveUp, type Ledger, replace, type Span, unread } from '../ledger/ledger'
import type { Circumstances } from '../ledger/page'
import { MAX_PAGES_IN_FLIGHT, splitForSpeed } from '../ledger/parallel'
import { type Plan, withAuthGap } from '../ledger/plan'
import type { Reader } from '../ledger/reader'
import { listsFor, MODEST_LIMIT, requestFor } from '../ledger/request'
import { readPage } from '../ledger/rules'
import { skipStep } from '../ledger/ties'
import { matcher } from '../protocol/filter'
import { halve } from '../protocol/filter-size'
import { dependsOnSoftware, piecesFor, sendsFalseFinish, tagsToOmit } from '../protocol/software'
import { type Fault, toFailure } from '../relay/fault'
import { PageRequest, type PageResult } from '../relay/page-request'
import type { RequestQueue } from '../relay/queue'
import { nowInSeconds } from '../relay/time'
import type { Receiver } from './delivery/receiver'

interface PagerHost {
  readonly plan: Plan
  readonly receiver: Receiver
  readonly reader: Reader
  window(): Window
  sent(): void
  retrying(fault: Fault): void
  /** False if the page is not to be read, because the walk has started again. */
  admit(result: PageResult): boolean
  edit(ledger: Ledger): void
  abandon(fault: Fault): void
}

/** Works a ledger off against a relay: sends the REQs for its spans, and applies the page rules to the answers. */
export class Pager {
  ledger: Ledger
  readonly #queue: RequestQueue
  readonly #host: PagerHost
  /** By span id. */
  readonly #flights = new Map<number, { cancel(): void }>()

  constructor(queue: RequestQueue, ledger: Ledger, host: PagerHost) {
    this.#queue = queue
    this.ledger = ledger
    this.#host = host
  }

  get isBusy(): boolean {
    return this.#flights.size > 0
  }

  /** Takes a ledger changed from outside, and drops the requests that it has no span for. */
  adopt(ledger: Ledger): void {
    this.ledger = ledger
    for (const [id, flight] of this.#flights) {
      if (this.#span(id)) continue
      flight.cancel()
      this.#flights.delete(id)
    }
  }

  pump(): void {
    const needed = this.#host.receiver.goals.trim(this.ledger)
    if (needed.spans.length < this.ledger.spans.length) this.#host.edit(needed)
    while (this.#flights.size < MAX_PAGES_IN_FLIGHT) {
      const span = this.ledger.spans.find((each) => !this.#flights.has(each.id) && this.#needs(each))
      if (span) {
        this.#flights.set(span.id, span.reconcile ? this.#reconcile(span) : this.#page(span))
        continue
      }
      const split = splitForSpeed(this.ledger, (each) => isWantedInBulk(each, this.#appetite(each)))
      if (!split) return
      this.ledger = split
    }
  }

  #appetite(span: Span): Appetite {
    const { goals, backlog } = this.#host.receiver
    return { ...this.#host.window(), quota: goals.quotaFor(span), backlog }
  }

  #needs(span: Span): boolean {
    if (span.reconcile !== 'check') return isWanted(span, this.#appetite(span))
    return this.#host.receiver.backlog === 0 && unread(this.ledger).length === 0
  }

  #span(id: number): Span | undefined {
    return this.ledger.spans.find((span) => span.id === id)
  }

  #land(id: number, edit: (ledger: Ledger, span: Span) => Ledger): void {
    this.#flights.delete(id)
    // The span may have been split or extended since its request left.
    const span = this.#span(id)
    if (span) this.#host.edit(edit(this.ledger, span))
  }

  #circumstances({ part }: Span, frames = 0): Circumstances {
    const { connection, allowance } = this.#queue
    // Without NIP-11's answer, a `finish` on a page that could be a cap is confirmed.
    const isInDoubt = this.#host.plan.confirmFinish || (connection.info === undefined && frames >= ASSUMED_CAP)
    const finish = sendsFalseFinish(connection.info) ? 'ignore' : isInDoubt ? 'confirm' : 'trust'
    return {
      finish,
      statedCap: allowance.limits.stated,
      now: nowInSeconds(),
      isValid: (id) => this.#host.receiver.goals.has(part, id),
    }
  }

  #page(span: Span): PageRequest {
    const host = this.#host
    const lists = listsFor(span, tagsToOmit(this.#queue.connection.info, span.lists))
    // The request has checked its own lists. Down to the floor, because the span may be extended that far before the page ends.
    const isOwed = matcher({ ...(lists !== span.lists && span.lists), since: span.floor, until: span.until })
    return new PageRequest(this.#queue, {
      lists,
      isProbe: span.tie?.step === 'probe',
      isGuess: span.guess,
      request: () =>
        requestFor(
          this.ledger,
          { ...span, lists },
          this.#queue.allowance.limits,
          pageSizeFor(span, this.#appetite(span)),
        ),
      needsAuth: () => host.reader.needsAuth,
      sent: host.sent,
      rejected: (event) => host.receiver.reject(event),
      retrying: host.retrying,
      events: (events, bytes) => host.receiver.receive(span, events.filter(isOwed), bytes),
      done: (result) => {
        if (span.tie?.step === 'probe' || host.admit(result))
          this.#whenReadable(span, () => this.#land(span.id, (ledger, now) => this.#read(ledger, now, result)))
      },
      failed: (fault, limit) => {
        if (fault.isRelayWide) host.abandon(fault)
        else this.#land(span.id, (ledger, now) => this.#recover(ledger, now, fault, limit))
      },
    })
  }

  /** What a page proves can depend on which software sent it, and on which of its `ids` are genuine. */
  #whenReadable({ id, lists }: Span, read: () => void): void {
    const { connection } = this.#queue
    const next = (): void => (lists.ids ? this.#host.receiver.whenVerified(read) : read())
    if (connection.info !== undefined || !dependsOnSoftware(lists)) return next()
    const cancel = connection.hold()
    this.#flights.set(id, { cancel })
    void connection.loadInfo().then(next).finally(cancel)
  }

  #read(ledger: Ledger, span: Span, { page, authFailure, loweredLimit }: PageResult): Ledger {
    const { info } = this.#queue.connection
    const pieces = piecesFor(info, span.lists)
    if (pieces.length > 1 || tagsToOmit(info, span.lists).some((field) => field in page.request)) {
      return replace(ledger, span, ...pieces.map((lists) => ({ ...span, lists })))
    }
    const lowered = loweredLimit && !span.tie ? { ...span, limit: loweredLimit } : span
    const read = readPage(ledger, lowered, page, this.#circumstances(span, page.frames))
    return authFailure === undefined ? read : withAuthGap(read, this.#host.plan, span.part, authFailure)
  }

  /** After a request has failed for good: another request for the same span, if one may do better, or a gap. */
  #recover(ledger: Ledger, span: Span, fault: Fault, limit: number): Ledger {
    const skipped = skipStep(ledger, span, this.#circumstances(span))
    if (skipped) return skipped
    const halves = fault.kind === 'size' && halve(span.lists)
    if (halves)
      return replace(
        ledger,
        span,
        ...halves.map((lists) => ({ ...span, lists, edge: undefined, stuck: undefined, misses: 0 })),
      )
    const mayBeTooBroad =
      ['refused', 'restricted', 'size', 'error'].includes(fault.kind) &&
      limit > MODEST_LIMIT &&
      span.limit !== MODEST_LIMIT
    return mayBeTooBroad
      ? replace(ledger, span, { ...span, limit: MODEST_LIMIT })
      : giveUp(ledger, span, toFailure(fault))
  }

  #reconcile(span: Span): { cancel(): void } {
    const abort = new AbortController()
    const unavailable = (ledger: Ledger, now: Span): Ledger =>
      now.reconcile === 'tie'
        ? giveUp(ledger, now, {
            reason: 'tie',
            detail: `second ${now.until} may hold more events than the relay sends in a page`,
          })
        : { ...replace(ledger, now), reconciled: Object.assign([...ledger.reconciled], { [now.part]: false }) }
    // A set that was listed without the sign-in that pages needed may lack what only that shows.
    const session = this.#queue.connection.auth?.session
    const isSameReader = (): boolean =>
      !this.#host.reader.needsAuth || (session !== undefined && session === this.#queue.connection.auth?.session)
    void import('./reconcile')
      .then(({ reconcile }) =>
        reconcile(this.#queue, this.ledger, span, this.#host.receiver.known, unavailable, abort.signal),
      )
      .catch(() => unavailable)
      .then((edit) => abort.signal.aborted || this.#land(span.id, isSameReader() ? edit : unavailable))
    return { cancel: () => abort.abort() }
  }
}
