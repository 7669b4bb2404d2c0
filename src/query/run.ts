import { type Subscriber, take } from 'rxjs'
import type { Failure, Plan } from '../ledger/ledger'
import { DEFAULT_MARGIN_SECONDS } from '../ledger/outages'
import { isSettled, type RelayStatus, toReport } from '../ledger/status'
import type { Filter } from '../protocol/filter'
import { isCount, mistake } from '../protocol/mistake'
import type { RequestQueue } from '../relay/queue'
import type { Relay } from '../relay/relay'
import { Checkpoints } from './checkpoints'
import type { Arrival } from './delivery/buffer'
import { Merge } from './delivery/merge'
import { checkQueryOptions } from './options'
import type { QueryMessage, QueryOptions } from './types'
import { Walk } from './walk'

/** Decides which walks may send now. */
export type Pump = (walks: readonly Walk[]) => void

function pumpAll(walks: readonly Walk[]): void {
  for (const walk of walks) walk.pump()
}

interface Member {
  readonly walk: Walk
  /** How many of the source's emissions of this relay are still in their lists. */
  listings: number
}

/**
 * One subscription to a query: merges its walks into one stream. All emitting happens in `#flush`, in a microtask of
 * its own, so a subscriber may do anything from its callback, and relays that arrive together start together.
 */
export class Run {
  readonly #subscriber: Subscriber<QueryMessage>
  readonly #options: QueryOptions
  readonly #plan: Plan
  readonly #pump: Pump
  readonly #checkpoints: Checkpoints | undefined
  readonly #merge: Merge
  readonly #members = new Map<string, Member>()
  readonly #statuses = new Map<string, RelayStatus>()
  readonly #unsettled = new Set<string>()
  #walks: readonly Walk[] = []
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
    const { resume, live, reconcile, confirmFinish, marginSeconds = DEFAULT_MARGIN_SECONDS } = options
    this.#subscriber = subscriber
    this.#options = options
    this.#plan = { filters, marginSeconds, live, reconcile, confirmFinish }
    this.#pump = pump
    this.#checkpoints = options.checkpoints || resume != null ? new Checkpoints(filters, resume) : undefined
    this.#merge = new Merge(options, () => this.#wake())
    this.#watchDemand()
    this.#watchCaps()
    subscriber.add(() => {
      this.#merge.close()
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
    this.#wake()
  }

  endOfRelays(): void {
    this.#hasSourceEnded = true
    this.#wake()
  }

  #wake(): void {
    if (this.#isFlushDue || this.#subscriber.closed) return
    this.#isFlushDue = true
    queueMicrotask(() => this.#flush())
  }

  #enrol(url: string, queue: RequestQueue, narrower: readonly Filter[] | undefined): Member {
    const plan = { ...this.#plan, filters: narrower ?? this.#plan.filters }
    const seed = this.#checkpoints?.enrol(url, plan, narrower !== undefined)
    const member = { walk: new Walk(queue, plan, seed, this.#merge), listings: 0 }
    this.#members.set(url, member)
    this.#walks = Array.from(this.#members.values(), ({ walk }) => walk)
    return member
  }

  #watchDemand(): void {
    const subscriber = this.#subscriber
    const { demand } = this.#options
    const next = (count: number): void => {
      if (!isCount(count) && count !== Infinity)
        return subscriber.error(mistake('demand', 'must emit whole numbers, 0 or more'))
      this.#merge.outlet.credit += count
      this.#wake()
    }
    const complete = (): void => {
      this.#hasDemandEnded = true
      this.#wake()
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
    this.#wake()
  }

  #flush(): void {
    this.#isFlushDue = false
    const { outlet } = this.#merge
    outlet.release(this.#walks, (arrival, isLate) => this.#emit(arrival, isLate))
    if (this.#subscriber.closed) return outlet.stopWaiting()

    const walks = this.#walks
    const { waitingAt } = outlet
    const moved = walks.filter((walk) => walk.deliveredAbove(waitingAt))
    if (this.#hasDemandEnded && outlet.credit === 0 && !this.#plan.live) this.#abort('demand has ended')
    const abortion = this.#abortion
    if (abortion) for (const walk of walks) walk.stop(abortion, true)
    else this.#pump(walks)
    if (this.#options.checkpoints)
      for (const { url, receiver } of moved) this.#checkpoints?.move(url, receiver.delivered.ledger)
    this.#announce(walks)

    const isOver = abortion !== undefined || (this.#hasSourceEnded && !walks.some(({ isLive }) => isLive))
    // A flush that is due may bring a relay that the subscriber has just added.
    const isAllSettled = !this.#isFlushDue && this.#unsettled.size === 0
    if (!abortion && !isAllSettled) return
    if (this.#isReportDue && (walks.length > 0 || isOver)) {
      this.#isReportDue = false
      this.#subscriber.next({ type: 'report', report: toReport([...this.#statuses], this.#emitted) })
    }
    if (isOver) this.#subscriber.complete()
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
  #announce(walks: readonly Walk[]): void {
    const messages: QueryMessage[] = []
    for (const walk of walks) {
      const status = walk.takeStatus()
      if (!status) continue
      this.#statuses.set(walk.url, status)
      this.#unsettled[isSettled(status) ? 'delete' : 'add'](walk.url)
      this.#isReportDue = true
      messages.push({ type: 'status', relay: walk.url, status })
    }
    const checkpoint = this.#options.checkpoints && this.#checkpoints?.take(!walks.some(({ isBusy }) => isBusy))
    if (checkpoint) messages.push({ type: 'checkpoint', checkpoint })
    for (const message of messages) this.#subscriber.next(message)
  }
}
