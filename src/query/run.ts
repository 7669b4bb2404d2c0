import { type Subscriber, Subscription } from 'rxjs'
import { type Bookmark, fingerprint, readCheckpoint, writeCheckpoint } from '../paging/checkpoint'
import type { Failure } from '../paging/ledger'
import { type Arrival, MergeBuffer } from '../paging/merge'
import { DEFAULT_MARGIN_SECONDS } from '../paging/plan'
import { SeenIds } from '../paging/seen'
import { isSettled, type RelayStatus, toReport } from '../paging/status'
import type { NostrEvent } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import { checkAmounts, isCount, mistake } from '../protocol/mistake'
import type { Relay } from '../relay/relay'
import type { Timer } from '../relay/time'
import type { QueryMessage, QueryOptions } from './types'
import { Vetting } from './vetting'
import { Walk, type WalkHost } from './walk'

/** In an ordered query, a relay pauses once this many newer events are waiting for another. */
const MAX_WAITING = 10_000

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
  status?: RelayStatus
  /** The ordered merge goes on without it until it has caught up. */
  isStraggler?: boolean
}

/**
 * One subscription to a query: merges its walks into one stream. All emitting happens in `#flush`, in a microtask of
 * its own, so a subscriber may do anything from its callback, and relays that arrive together start together.
 */
export class Run implements WalkHost {
  readonly options: QueryOptions
  readonly vetting: Vetting
  readonly #subscriber: Subscriber<QueryMessage>
  readonly #filters: readonly Filter[]
  readonly #pump: Pump
  readonly #fingerprint: string
  readonly #bookmarks: Map<string, Bookmark>
  readonly #members = new Map<string, Member>()
  readonly #seen = new SeenIds()
  readonly #buffer = new MergeBuffer()
  readonly #teardown = new Subscription()
  #ready: Arrival[] = []
  #credit = Infinity
  #emitted = 0
  #isFlushDue = false
  #isReportDue = false
  #hasReported = false
  #hasSourceEnded = false
  #hasDemandEnded = false
  #abortion: Failure | undefined
  #patienceTimer: Timer

  constructor(
    subscriber: Subscriber<QueryMessage>,
    filters: readonly Filter[],
    options: QueryOptions,
    pump: Pump = pumpAll,
  ) {
    const { demand, signal, maxDurationMs, resume, marginSeconds = 0 } = options
    checkAmounts(options, ['patienceMs', 'maxEvents', 'maxDurationMs'])
    if (!isCount(marginSeconds)) throw mistake('marginSeconds', 'must be a whole number, 0 or more')
    if (demand && !demand.subscribe) throw mistake('demand', 'must be an observable of numbers')
    this.options = options
    this.vetting = new Vetting(this.#seen)
    this.#subscriber = subscriber
    this.#filters = filters
    this.#pump = pump
    this.#fingerprint = options.checkpoints || resume != null ? fingerprint(filters) : ''
    this.#bookmarks = resume == null ? new Map() : readCheckpoint(resume, this.#fingerprint)

    subscriber.add(() => this.#close())
    if (demand) {
      this.#credit = 0
      const next = (count: number): void => {
        if (!isCount(count) && count !== Infinity)
          return subscriber.error(mistake('demand', 'must emit whole numbers, 0 or more'))
        this.#credit += count
        this.changed()
      }
      const complete = (): void => {
        this.#hasDemandEnded = true
        this.changed()
      }
      this.#teardown.add(demand.subscribe({ next, complete, error: (error) => subscriber.error(error) }))
    }
    const onAbort = (): void => this.#abort('the signal aborted')
    const timer = maxDurationMs && setTimeout(() => this.#abort('maxDurationMs has passed'), maxDurationMs)
    signal?.addEventListener('abort', onAbort)
    if (signal?.aborted) onAbort()
    this.#teardown.add(() => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', onAbort)
    })
  }

  /** `narrower` gives the relay filters of its own, one for each of the query's. */
  add({ url, queue, dropped$ }: Relay, narrower?: readonly Filter[]): void {
    if (this.#subscriber.closed) return
    let member = this.#members.get(url)
    if (!member?.listings) {
      const { marginSeconds = DEFAULT_MARGIN_SECONDS, reconcile = false } = this.options
      const scope = narrower && this.#fingerprint ? fingerprint(narrower) : ''
      const bookmark = this.#bookmarks.get(url)
      const plan = { filters: narrower ?? this.#filters, marginSeconds, reconcile }
      const walk = new Walk(queue, plan, bookmark?.scope === scope ? bookmark : undefined, this)
      member = { walk, scope, listings: 0 }
      this.#members.set(url, member)
      this.#teardown.add(
        queue.connection.state$.subscribe({
          complete: () => walk.stop({ reason: 'aborted', detail: 'the pool was closed' }),
        }),
      )
    }
    const listed = member
    listed.listings++
    const onDropped = (): void => {
      if (--listed.listings === 0)
        listed.walk.stop({ reason: 'aborted', detail: 'the relay was dropped from the list' })
    }
    this.#teardown.add(dropped$.subscribe(onDropped))
    this.changed()
  }

  endOfRelays(): void {
    this.#hasSourceEnded = true
    this.changed()
  }

  window(): { size: number; cutoff: number } {
    return { size: this.#credit, cutoff: this.#buffer.timeAt(Math.min(this.#credit, MAX_WAITING) - 1) }
  }

  accept(walk: Walk, event: NostrEvent, live: boolean): boolean {
    const { ordered, demand, seen } = this.options
    const relay = walk.url
    const isVerified = walk.queue.connection.settings.verifier !== undefined
    const sighting = this.#seen.note(event, relay, isVerified, live)
    if (isVerified) this.vetting.delivered(event.id)
    if (sighting === 'new' || (sighting === 'copy' && seen)) {
      const arrival = { relay, event, live, isCopy: sighting === 'copy' }
      // A live copy may be of an event that still waits, and must not overtake it.
      if ((ordered || demand) && (!live || arrival.isCopy)) this.#buffer.add(arrival)
      else this.#ready.push(arrival)
    }
    return sighting !== 'repeat'
  }

  changed(): void {
    if (this.#isFlushDue || this.#subscriber.closed) return
    this.#isFlushDue = true
    queueMicrotask(() => this.#flush())
  }

  #abort(detail: string): void {
    this.#abortion ??= { reason: 'aborted', detail }
    this.changed()
  }

  #close(): void {
    this.#teardown.unsubscribe()
    this.vetting.isOver = true
    clearTimeout(this.#patienceTimer)
    for (const { walk } of this.#members.values()) walk.close({ reason: 'aborted', detail: '' })
  }

  #flush(): void {
    this.#isFlushDue = false
    const subscriber = this.#subscriber
    const members = [...this.#members.values()]
    const ready = this.#ready
    this.#ready = []
    const isAllOut = ready.every((arrival) => this.#emit(arrival, false))
    this.#release(members)
    if (subscriber.closed) return

    // The subscriber may have stopped a walk from its callback, which can hand on more events.
    const waitingAt = isAllOut && this.#ready.length === 0 ? this.#buffer.timeAt(0) : Infinity
    const moved = members.filter(({ walk }) => walk.deliveredAbove(waitingAt))
    if (this.#hasDemandEnded && this.#credit === 0 && !this.options.live) this.#abort('demand has ended')
    const abortion = this.#abortion
    if (abortion) for (const { walk } of members) walk.stop(abortion, true)
    else this.#pump(members.map(({ walk }) => walk))
    this.#announce(members, abortion ? members : moved)

    const isOver = abortion || (this.#hasSourceEnded && !members.some(({ walk }) => walk.isLive))
    const statuses = [...this.#members].map(([url, { status }]) => [url, status as RelayStatus] as const)
    if (!abortion && (this.#isFlushDue || !statuses.every(([, status]) => status && isSettled(status)))) return
    if (this.#isReportDue || (isOver && !this.#hasReported)) {
      this.#isReportDue = false
      this.#hasReported = true
      subscriber.next({
        type: 'report',
        report: toReport(
          statuses.filter(([, status]) => status),
          this.#emitted,
        ),
      })
    }
    if (isOver) subscriber.complete()
  }

  #announce(members: readonly Member[], moved: readonly Member[]): void {
    for (const member of members) {
      const status = member.walk.takeStatus()
      if (!status) continue
      member.status = status
      this.#isReportDue = true
      this.#subscriber.next({ type: 'status', relay: member.walk.url, status })
    }
    if (!this.options.checkpoints || moved.length === 0) return
    for (const { walk, scope } of moved) this.#bookmarks.set(walk.url, walk.bookmark(scope))
    this.#subscriber.next({ type: 'checkpoint', checkpoint: writeCheckpoint(this.#fingerprint, this.#bookmarks) })
  }

  /** False if the query has ended and the arrival is not delivered. */
  #emit({ relay, event, live, isCopy }: Arrival, isLate: boolean): boolean {
    if (!isCopy && this.#emitted >= (this.options.maxEvents ?? Infinity)) this.#abort('maxEvents was reached')
    if (this.#abortion || this.#subscriber.closed) return false
    if (isCopy) this.#subscriber.next({ type: 'seen', relay, id: event.id })
    else {
      this.#emitted++
      this.#subscriber.next(
        isLate ? { type: 'event', relay, event, live, late: true } : { type: 'event', relay, event, live },
      )
    }
    return true
  }

  #release(members: readonly Member[]): void {
    const buffer = this.#buffer
    const { ordered = false, patienceMs } = this.options
    const before = buffer.last
    let frontier = -1
    for (const member of ordered ? members : []) {
      member.isStraggler &&= member.walk.frontier >= (buffer.last?.created_at ?? 0)
      if (!member.isStraggler) frontier = Math.max(frontier, member.walk.frontier)
    }
    for (let next = buffer.peek(frontier); next && (next.isCopy || this.#credit > 0); next = buffer.peek(frontier)) {
      if (!this.#emit(next, ordered && buffer.isLate(next))) return
      if (!next.isCopy) this.#credit--
      buffer.take(next)
    }
    if (!ordered || !patienceMs) return

    const head = buffer.timeAt(0)
    const blocking = members.filter(({ walk, isStraggler }) => !isStraggler && walk.frontier >= head)
    const isHeldUp =
      head >= 0 && this.#credit > 0 && blocking.length > 0 && members.some(({ walk }) => walk.frontier < head)
    if (!isHeldUp || buffer.last !== before) {
      clearTimeout(this.#patienceTimer)
      this.#patienceTimer = undefined
    }
    if (!isHeldUp) return
    this.#patienceTimer ??= setTimeout(() => {
      this.#patienceTimer = undefined
      for (const member of this.#members.values()) member.isStraggler ||= member.walk.frontier >= buffer.timeAt(0)
      this.changed()
    }, patienceMs)
  }
}
