/*
 * Reads a store newest first and finds out whether anything is left.
 *
 * A short result does not show that a store ran out: it may have a cap of its own. It shows that only when the store
 * is known to honour the limit that was asked, because the author said so or because it has returned that many rows.
 * A scan never steps over a second that it could not read whole, since clients take a page to have no holes.
 */
import type { Position } from '../protocol/event'
import type { Filter } from '../protocol/filter'

/** Returns the newest `limit` rows that match, newest first. `since` and `until` are inclusive. */
export type Query<Row> = (filter: Filter & { limit: number }) => readonly Row[] | PromiseLike<readonly Row[]>

/** What a store holds beyond the rows that were taken. */
export type Rest = 'nothing' | 'more' | 'unknown'

/** One filter's walk through a store. */
interface Scan<Row> {
  readonly query: Query<Row>
  readonly filter: Filter
  /** How many rows to ask for first. */
  readonly batch: number
  readonly storeCap: number | undefined
  /** Is offered each row once, and returns false for the first that does not fit. */
  readonly take: (row: Row) => boolean
}

/** Bounds the work that one filter can cause, however many rows are hidden. */
const MAX_QUERIES = 16
const MAX_GROWN_BATCH = 1000

/** Offers a filter's rows to `take`, in order, until it declines one or the store has no more to give. */
export async function scan<Row extends Position>({ query, filter, batch, storeCap, take }: Scan<Row>): Promise<Rest> {
  const ceiling = storeCap ?? Infinity
  const seen = new Set<string>()
  let honoured = storeCap ?? 0
  let ask = { ...filter, limit: Math.min(batch, ceiling) }

  for (let round = 0; round < MAX_QUERIES; round++) {
    const rows = await query({ ...ask })
    if (!filter.search) assertNewestFirst(rows, ask.until)
    for (const row of rows) {
      if (seen.has(row.id)) continue
      if (!take(row)) return 'more'
      seen.add(row.id)
    }

    const oldest = rows.at(-1)?.created_at
    // A follow-up overlaps the rows before it, so an empty one means that the store changed or misread `until`.
    if (oldest === undefined) return round === 0 ? 'nothing' : 'unknown'
    honoured = Math.max(honoured, rows.length)
    const short = rows.length < ask.limit
    if (short && ask.limit <= honoured) return 'nothing'
    // NIP-50 results are ranked, so `until` cannot continue them.
    if (filter.search) return short ? 'unknown' : 'more'

    const tied = rows.length - rows.findIndex((row) => row.created_at === oldest)
    const grown = Math.max(batch, Math.min(batch * 4 ** (round + 1), MAX_GROWN_BATCH))
    const limit = Math.min(short ? Math.max(tied + 1, honoured) : tied + grown, ceiling)
    if (oldest === ask.until && limit === ask.limit) {
      // Only one second comes back. It is all there is if the store fills this limit for a broader filter.
      if (short && (await query({ limit })).length >= limit) return 'nothing'
      return (await hasOlder(query, filter, oldest)) ? 'more' : 'unknown'
    }
    ask = { ...filter, until: oldest, limit }
  }
  // Silence after a run of hidden rows would look like the end of history.
  return 'more'
}

async function hasOlder<Row>(query: Query<Row>, filter: Filter, second: number): Promise<boolean> {
  return second > (filter.since ?? 0) && (await query({ ...filter, until: second - 1, limit: 1 })).length > 0
}

function assertNewestFirst(rows: readonly Position[], until: number | undefined): void {
  let ceiling = until ?? Infinity
  for (const { created_at } of rows) {
    if (!(created_at <= ceiling)) {
      throw new TypeError(
        `query must return rows newest first and none after until: expected created_at <= ${ceiling}, got ${created_at}`,
      )
    }
    ceiling = created_at
  }
}
