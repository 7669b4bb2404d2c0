import { type NostrEvent, newestFirst, type Position } from '../../protocol/event'
import { storedEvent } from '../failure'
import { positionsOf, secondsOf } from '../kept'
import type { Selection } from '../store'
import { idsRoute, isInSight, isServed, listRoutes, type Route, timeRoute } from './plan'
import { parse, type Sql, type Statements, sql } from './sql'

/** A page is one string, and a string has at most 2^29 characters. Larger events are fetched one by one. */
const MAX_PAGE = 5000
const MAX_EVENT_BYTES = 20_000
/** Routes are compared by their length, up to this many rows. */
const MAX_PROBE = 500

const POSITION = sql`json_object('id', e.id, 'created_at', e.created_at)`
const EVENT = sql`iif(length(CAST(e.json AS BLOB)) < ${MAX_EVENT_BYTES}, e.json, e.seq)`

function walk({ table, where }: Route, since: number, until: number): Sql {
  return sql`${table} WHERE ${where} AND d.created_at BETWEEN ${since} AND ${until}`
}

function shortest(statements: Statements, routes: readonly Route[], since: number, until: number): Route {
  let [best, least] = [routes[0] as Route, MAX_PROBE]
  for (const route of routes.length > 1 ? routes : []) {
    const count = Number(
      statements.text(sql`SELECT count(*) FROM (SELECT 1 FROM ${walk(route, since, until)} LIMIT ${least})`),
    )
    if (count < least) [best, least] = [route, count]
  }
  return best
}

/**
 * The newest matches, a stretch of time at a time. Where most events match, the index of times is the cheapest way to
 * a page, so that is tried first, for one page's worth of rows. Once it falls short, the shortest route takes over.
 */
function find<Item extends Position>(
  statements: Statements,
  selection: Selection,
  now: number,
  fetch: (seqs: Sql) => Item[],
): Item[] {
  const { ids, limit = Infinity } = selection.filter
  const byTime = timeRoute(selection)
  const found: Item[] = []
  let { since, until } = secondsOf(selection)
  let { after } = selection
  let chosen = ids && idsRoute(ids)

  while (found.length < limit && until >= since) {
    const size = Math.min(limit - found.length, MAX_PAGE)
    const route = chosen ?? byTime
    const served = isServed({ ...selection, after }, route, now)
    // SQLite leaves each value of a list once its rows are too old for the page, but only in a query of one table
    // that is ordered as the index is. So the page's last second is found first, and ids break ties afterwards.
    const counts = chosen ? sql`(SELECT 1 FROM rx_eose_events e WHERE e.seq = d.seq AND ${served})` : sql`1`
    const last = statements.text(
      sql`SELECT d.created_at FROM ${walk(route, since, until)} AND ${counts}
        ORDER BY d.created_at DESC LIMIT 1 OFFSET ${chosen ? size - 1 : size + (size >> 4) + 8}`,
    )
    const floor = Number(last ?? since)
    const page = fetch(
      sql`SELECT e.seq FROM rx_eose_events e NOT INDEXED
        WHERE e.seq IN (SELECT d.seq FROM ${walk(route, floor, until)}) AND ${served}
        ORDER BY e.created_at DESC, e.id LIMIT ${size}`,
    )
    found.push(...page.sort(newestFirst))
    after = page.length === size ? page.at(-1) : undefined
    until = after?.created_at ?? floor - 1
    if (!after && until >= since) chosen ??= shortest(statements, [...listRoutes(selection), byTime], since, until)
  }
  return found
}

function column<Item>(statements: Statements, value: Sql, seqs: Sql): Item[] {
  return statements.list(sql`SELECT group_concat(${value}) FROM rx_eose_events e WHERE e.seq IN (${seqs})`)
}

export function readEvents(statements: Statements, selection: Selection, now: number): NostrEvent[] {
  const large = (seq: number): unknown =>
    parse(statements.text(sql`SELECT json FROM rx_eose_events WHERE seq = ${seq}`) ?? '')
  return find(statements, selection, now, (seqs) =>
    column(statements, EVENT, seqs).map((item) => storedEvent(typeof item === 'number' ? large(item) : item)),
  )
}

export function readPositions(statements: Statements, selection: Selection, now: number): Position[] {
  const { since, until } = secondsOf(selection)
  const unlimited = { ...selection, filter: { ...selection.filter, limit: undefined } }
  const gone = sql`SELECT e.seq FROM rx_eose_events e INDEXED BY rx_eose_mortal
    WHERE e.expires_at <= ${now} AND e.created_at BETWEEN ${since} AND ${until} AND ${isInSight(selection)}`
  return positionsOf(
    find(statements, unlimited, now, (seqs) => column<Position>(statements, POSITION, seqs)),
    column(statements, POSITION, gone),
  )
}
