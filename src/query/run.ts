import { type Subscriber, take } from 'rxjs'
import type { Window } from '../ledger/appetite'
import { type Bookmark, fingerprint, readCheckpoint, writeCheckpoint } from '../ledger/checkpoint'
import type { Failure } from '../ledger/ledger'
import { DEFAULT_MARGIN_SECONDS, type Plan } from '../ledger/plan'
import { isSettled, type RelayStatus, toReport } from '../ledger/status'
import type { NostrEvent } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { isCount, mistake } from '../protocol/mistake'
import type { RequestQueue } from '../relay/queue'
import type { Relay } from '../relay/relay'
import type { Arrival } from './delivery/merge'
import { Outlet } from './delivery/outlet'
import { SeenIds } from './delivery/seen'
import { Vetting } from './delivery/vetting'
import { checkQueryOptions } from './options'
import type { QueryMessage, QueryOptions } from './types'
import { Walk, type WalkHost } from './walk'

/** Decides which walks may send now. */
export type Pump = (walks: readonly Walk[]) => void

function pumpAll(walks: readonly Walk[]): void {
  for (const walk of walks) walk.pump()
}

interface Member {
  readonly walk: Walk
  readonly scope: string
  /** How many of the source's emissions of this relay are still in their lists. */
  listings: number
}

/**
 * One subscription to a query: merges its walks into one stream. All emitting happens in `#flush`, in a microtask of
 * its own, so a subscriber may do anything from its callback, and relays that arrive together start together.
 */
export class Run implements WalkHost {
  readonly #seen = new SeenIds()
  readonly vetting = new Vetting(this.#seen)
  readonly #subscriber: Subscriber<QueryMessage>
  readonly #options: QueryOptions
  readonly #plan: Plan
  readonly #pump: Pump
  readonly #fingerprint: string
  readonly #bookmarks: Map<string, Bookmark>
  readonly #outlet: Outlet
  readonly #members = new Map<string, Member>()
  readonly #statuses = new Map<string, RelayStatus>()
  #emitted = 0
  #isFlushDue = false
  #isReportDue = true
  #hasSourceEnded = false
  #hasDemandEnded = false
  #abortion: Failure | undefined

  constructor(
    subscriber: Subscriber<QueryMessage>,
    filters: readonly Filter[],
    options: QueryOptions,
    pump: Pump = pumpAll,
  ) {
    checkQueryOptions(options)
    const { resume, marginSeconds = DEFAULT_MARGIN_SECONDS } = options
    this.#subscriber = subscriber
    this.#options = options
    this.#plan = { ...options, filters, marginSeconds }
    this.#pump = pump
    this.#fingerprint = options.checkpoints || resume != null ? fingerprint(filters) : ''
    this.#bookmarks = resume == null ? new Map() : readCheckpoint(resume, this.#fingerprint)
    this.#outlet = new Outlet(options, () => this.changed())
    this.#watchDemand()
    this.#watchCaps()
    subscriber.add(() => {
      this.vetting.isOver = true
      this.#outlet.stopWaiting()
      for (const { walk } of this.#members.values()) walk.close({ reason: 'aborted', detail: '' })
    })
  }

  /** `narrower` gives the relay filters of its own, one for each of the query's. */
  add({ url, queue, dropped$ }: Relay, narrower?: readonly Filter[]): void {
    const subscriber = this.#subscriber
    if (subscriber.closed) return
    const known = this.#members.get(url)
    const member = known?.listings ? known : this.#enrol(url, queue, narrower)
    const onDropped = (): void => {
      if (--member.listings === 0)
        member.walk.stop({ reason: 'aborted', detail: 'the relay was dropped from the list' })
    }
    member.listings++
    // A list that keeps changing must not pile up subscriptions, each with a finished walk.
    subscriber.add(dropped$.pipe(take(1)).subscribe(onDropped))
    if (!known)
      subscriber.add(queue.connection.state$.subscribe({ complete: () => this.#abort('the pool was closed') }))
    this.changed()
  }

  endOfRelays(): void {
    this.#hasSourceEnded = true
    this.changed()
  }

  window(): Window {
    return this.#outlet.window
  }

  accept({ url, queue }: Walk, event: NostrEvent, live: boolean): boolean {
    const isVerified = queue.connection.settings.verifier !== undefined
    const sighting = this.#seen.note(event, url, isVerified, live)
    if (isVerified) this.vetting.delivered(event.id)
    const isCopy = sighting === 'copy'
    if (sighting === 'new' || (isCopy && this.#options.seen)) this.#outlet.add({ relay: url, event, live, isCopy })
    return sighting !== 'repeat'
  }

  changed(): void {
    if (this.#isFlushDue || this.#subscriber.closed) return
    this.#isFlushDue = true
    queueMicrotask(() => this.#flush())
  }

  #enrol(url: string, queue: RequestQueue, narrower: readonly Filter[] | undefined): Member {
    const scope = narrower && this.#fingerprint ? fingerprint(narrower) : ''
    const bookmark = this.#bookmarks.get(url)
    const plan = { ...this.#plan, filters: narrower ?? this.#plan.filters }
    const member = {
      walk: new Walk(queue, plan, bookmark?.scope === scope ? bookmark : undefined, this),
      scope,
      listings: 0,
    }
    this.#members.set(url, member)
    return member
  }

  #watchDemand(): void {
    const subscriber = this.#subscriber
    const { demand } = this.#options
    const next = (count: number): void => {
      if (!isCount(count) && count !== Infinity)
        return subscriber.error(mistake('demand', 'must emit whole numbers, 0 or more'))
      this.#outlet.credit += count
      this.changed()
    }
    const complete = (): void => {
      this.#hasDemandEnded = true
      this.changed()
    }
    subscriber.add(demand?.subscribe({ next, complete, error: (error) => subscriber.error(error) }))
  }

  #watchCaps(): void {
    const { signal, maxDurationMs } = this.#options
    const onAbort = (): void => this.#abort('the signal aborted')
    const timer = maxDurationMs && setTimeout(() => this.#abort('maxDurationMs has passed'), maxDurationMs)
    signal?.addEventListener('abort', onAbort)
    if (signal?.aborted) onAbort()
    this.#subscriber.add(() => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', onAbort)
    })
  }

  #abort(detail: string): void {
    this.#abortion ??= { reason: 'aborted', detail }
    this.changed()
  }

  #flush(): void {
    this.#isFlushDue = false
    const outlet = this.#outlet
    outlet.release(this.#walks(), (arrival, isLate) => this.#emit(arrival, isLate))
    if (this.#subscriber.closed) return outlet.stopWaiting()

    const walks = this.#walks()
    const { waitingAt } = outlet
    const moved = walks.filter((walk) => walk.deliveredAbove(waitingAt))
    if (this.#hasDemandEnded && outlet.credit === 0 && !this.#plan.live) this.#abort('demand has ended')
    const abortion = this.#abortion
    if (abortion) for (const walk of walks) walk.stop(abortion, true)
    else this.#pump(walks)
    this.#announce(walks, moved)

    const isOver = abortion !== undefined || (this.#hasSourceEnded && !walks.some(({ isLive }) => isLive))
    // A flush that is due may bring a relay that the subscriber has just added.
    const isAllSettled = !this.#isFlushDue && [...this.#statuses.values()].every(isSettled)
    if (!abortion && !isAllSettled) return
    if (this.#isReportDue && (walks.length > 0 || isOver)) {
      this.#isReportDue = false
      this.#subscriber.next({ type: 'report', report: toReport([...this.#statuses], this.#emitted) })
    }
    if (isOver) this.#subscriber.complete()
  }

  #walks(): Walk[] {
    return Array.from(this.#members.values(), ({ walk }) => walk)
  }

  /** False if the query has ended and the arrival is not delivered. */
  #emit({ relay, event, live, isCopy }: Arrival, isLate?: boolean): boolean {
    const subscriber = this.#subscriber
    if (!isCopy && this.#emitted >= (this.#options.maxEvents ?? Infinity)) this.#abort('maxEvents was reached')
    if (this.#abortion || subscriber.closed) return false
    if (isCopy) subscriber.next({ type: 'seen', relay, id: event.id })
    else {
      this.#emitted++
      subscriber.next({ type: 'event', relay, event, live, ...(isLate && { late: true }) })
    }
    return true
  }

  /** Statuses and checkpoints are all read before any goes out, since the subscriber may change the query. */
  #announce(walks: readonly Walk[], moved: readonly Walk[]): void {
    const messages: QueryMessage[] = []
    for (const walk of walks) {
      const status = walk.takeStatus()
      if (!status) continue
      this.#statuses.set(walk.url, status)
      this.#isReportDue = true
      messages.push({ type: 'status', relay: walk.url, status })
    }
    if (this.#options.checkpoints && moved.length > 0) {
      for (const walk of moved) this.#bookmarks.set(walk.url, walk.bookmark(this.#members.get(walk.url)?.scope ?? ''))
      messages.push({ type: 'checkpoint', checkpoint: writeCheckpoint(this.#fingerprint, this.#bookmarks) })
    }
    for (const message of messages) this.#subscriber.next(message)
  }
}
