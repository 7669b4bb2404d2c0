import { newestFirst, type Position } from '../protocol/event'
import type { Filter } from '../protocol/filter'
import type { Hint } from '../protocol/hints'
import { type Query, type Rest, scan } from './scan'

/** How `answerReq` reads a store. A row needs only an `id` and a `created_at`. */
export interface AnswerOptions<Row extends Position> {
  /**
   * Returns the newest `filter.limit` matching rows, newest first, with `since` and `until` inclusive.
   * It must not drop rows after applying the limit: leave that to `visible`.
   */
  readonly query: Query<Row>
  /** The most events sent for one filter, before ties. A larger or missing `limit` is clamped to it. Default 500. */
  readonly cap?: number
  /** How many events may be added to a full page to complete its oldest second. Default 100. */
  readonly maxTies?: number
  /**
   * The most rows that `query` returns at once, or `Infinity` if it honours every limit. It saves queries, and too
   * high a value causes a false `finish`. When left out, a short result is checked before it is believed.
   */
  readonly storeCap?: number
  /** Whether this client may have a row. Hidden rows take no place in the page. */
  readonly visible?: (row: Row) => boolean
  /** Adds the `auth` hint: this client might get more after NIP-42. Send a challenge before the EOSE. */
  readonly auth?: boolean
}

/** What to send: an EVENT for each of `events`, then `["EOSE", id, hints]`. */
export interface Answer<Row> {
  /** Each id once, newest first. If a filter has `search`, in the store's order. */
  readonly events: Row[]
  /** Holds neither `finish` nor `more` when the store's answers prove neither. */
  readonly hints: Hint[]
}

/**
 * Works out the stored events and the NIP-67 hints for a REQ, whose filters the caller has validated.
 * Rejects if `query` fails or returns rows out of order; answer that with CLOSED, never with an EOSE.
 */
export async function answerReq<Row extends Position>(
  filters: readonly Filter[],
  options: AnswerOptions<Row>,
): Promise<Answer<Row>> {
  assertCount('cap', options.cap, 1)
  assertCount('maxTies', options.maxTies, 0)
  assertCount('storeCap', options.storeCap, 1)

  const found = new Map<string, Row>()
  const rests: Rest[] = []
  for (const filter of filters) {
    const { rows, rest } = await readFilter(filter, options)
    for (const row of rows) found.set(row.id, row)
    rests.push(rest)
  }

  const events = [...found.values()]
  if (filters.length > 1 && !filters.some((filter) => filter.search)) events.sort(newestFirst)
  const hints: Hint[] = options.auth ? ['auth'] : []
  if (rests.includes('more')) hints.push('more')
  else if (rests.length > 0 && !rests.includes('unknown')) hints.push('finish')
  return { events, hints }
}

async function readFilter<Row extends Position>(
  filter: Filter,
  { query, cap = 500, maxTies = 100, storeCap, visible }: AnswerOptions<Row>,
): Promise<{ rows: Row[]; rest: Rest }> {
  const { limit = cap } = filter
  // Some stores read a negative limit as no limit, so one must never reach them.
  const size = Number.isInteger(limit) && limit >= 0 ? Math.min(limit, cap) : cap
  const rows: Row[] = []
  const take = (row: Row): boolean => {
    if (visible && !visible(row)) return true
    const tied = !filter.search && row.created_at === rows.at(-1)?.created_at
    const fits = rows.length < size + (tied ? maxTies : 0)
    if (fits) rows.push(row)
    return fits
  }
  return { rows, rest: await scan({ query, filter, batch: size + 1, storeCap, take }) }
}

function assertCount(name: string, value: number | undefined, least: number): void {
  if (value === undefined || value === Infinity || (Number.isInteger(value) && value >= least)) return
  throw new RangeError(`${name} must be an integer of at least ${least}, got ${value}`)
}
