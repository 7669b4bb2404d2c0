import { type Gap, type QueryMessage, type RelayPool, type Timeline, timeline } from 'rx-eose'
import { catchError, combineLatest, filter, map, merge, type Observable, of, startWith, tap } from 'rxjs'
import { type Retries, retryGaps } from './retries'
import type { Source } from './source'

export interface FeedView extends Timeline {
  /** The ids of the notes that came live. */
  readonly fresh: ReadonlySet<string>
  readonly retries: Retries
  readonly error?: string
}

export const LOADING: FeedView = {
  events: [],
  loading: true,
  ended: false,
  relays: {},
  fresh: new Set(),
  retries: new Map(),
}

const PAGE = 25
/** How long one slow relay may hold up the order. Its notes are sorted in when they come. */
const PATIENCE_MS = 2000

/** One ordered, live query that reads history as `more$` asks for it, with the notes of retried gaps merged in. */
export function readFeed(
  pool: RelayPool,
  { relays, author }: Source,
  more$: Observable<void>,
  retry$: Observable<Gap>,
): Observable<FeedView> {
  const fresh = new Set<string>()
  let asked = 0
  let delivered = 0
  let reached = Infinity

  const demand = more$.pipe(
    startWith(undefined),
    // The list asks whenever its end is in view, which must not add up while a page is on its way.
    filter(() => delivered >= asked),
    tap(() => {
      asked += PAGE
    }),
    map(() => PAGE),
  )
  const track = (message: QueryMessage): void => {
    if (message.type !== 'event') return
    if (message.live) return void fresh.add(message.event.id)
    delivered++
    reached = Math.min(reached, message.event.created_at)
  }
  const notes = { kinds: [1], ...(author && { authors: [author] }) }
  const query$ = pool.query(relays, notes, { ordered: true, live: true, demand, patienceMs: PATIENCE_MS })
  const { events$, retries$ } = retryGaps(pool, retry$)

  return combineLatest([retries$, merge(query$.pipe(tap(track)), events$).pipe(timeline())]).pipe(
    map(([retries, view]): FeedView => {
      // A retry can bring notes older than the feed has reached. Showing them now would skip the notes between.
      const events = view.events.filter(({ id, created_at }) => view.ended || created_at >= reached || fresh.has(id))
      return { ...view, events, fresh, retries }
    }),
    catchError((error: Error) => of({ ...LOADING, loading: false, ended: true, error: error.message })),
  )
}
