import { type Arrival, arrivalsOf, type Kept } from '../kept'
import { type AddressMark, addressesOf, DELETION, type Marks, settle, type Target } from '../settle'
import type { Receipt } from '../store'
import { escaped, listOf, type Sql, type Statements, sql } from './sql'

/** Rows go to SQLite as JSON arrays of about this many characters, since a call for each row is slow. */
const BATCH_CHARACTERS = 1_000_000

function* batchesOf<Item>(items: readonly Item[], rowOf: (item: Item) => unknown): Generator<Sql> {
  let [rows, size] = [[] as string[], 0]
  for (const [index, item] of items.entries()) {
    const row = JSON.stringify(rowOf(item))
    rows.push(row)
    size += row.length
    if (size < BATCH_CHARACTERS && index < items.length - 1) continue
    yield sql`json_each(${`[${rows.join(',')}]`})`
    ;[rows, size] = [[], 0]
  }
}

/** The rows of rx_eose_tags for the events `e` that meet a condition. `->` keeps the escapes of JSON. */
function tagRows(condition: Sql): Sql {
  return sql`SELECT t.value ->> 0, substr(t.value -> 1, 2, length(t.value -> 1) - 2), e.created_at, e.seq
    FROM rx_eose_events e CROSS JOIN json_each(e.json, '$.tags') t
    WHERE ${condition} AND t.value -> 0 GLOB '"[a-zA-Z]"' AND t.value -> 1 IS NOT NULL`
}

function dropTags(statements: Statements, condition: Sql): void {
  statements.run(
    sql`DELETE FROM rx_eose_tags WHERE (name, value, created_at, seq) IN (SELECT * FROM (${tagRows(condition)}))`,
  )
}

function readMarks(statements: Statements, fresh: readonly Arrival[]): Marks {
  const addresses = addressesOf(fresh)
  const rows = statements.list<[number, string | null, number, number | null]>(
    sql`SELECT group_concat(json_array(j.key, latest_id, latest_at, deleted_until))
      FROM json_each(${JSON.stringify(addresses.map(escaped))}) j CROSS JOIN rx_eose_addresses ON address = j.value`,
  )
  return {
    addresses: rows.map(
      ([index, id, created_at, deletedUntil]): AddressMark => ({
        address: addresses[index] as string,
        latest: id === null ? undefined : { id, created_at },
        deleted_until: deletedUntil ?? undefined,
      }),
    ),
    deletions: statements.list(
      sql`SELECT group_concat(json_array(id, pubkey)) FROM rx_eose_deletions WHERE id IN ${listOf(fresh.map(({ id }) => id))}`,
    ),
  }
}

function writeMarks(statements: Statements, { addresses, deletions }: Marks): void {
  const rowOf = ({ address, latest, deleted_until }: AddressMark): unknown[] => [
    escaped(address),
    latest?.id,
    latest?.created_at,
    deleted_until,
  ]
  for (const rows of batchesOf(addresses, rowOf)) {
    statements.run(
      sql`INSERT OR REPLACE INTO rx_eose_addresses SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM ${rows}`,
    )
  }
  for (const rows of batchesOf(deletions, (target) => target)) {
    statements.run(sql`INSERT OR IGNORE INTO rx_eose_deletions SELECT value ->> 0, value ->> 1 FROM ${rows}`)
  }
}

function bury(statements: Statements, targets: readonly Target[]): void {
  for (const rows of batchesOf(targets, (target) => target)) {
    const isHit = sql`e.seq IN (SELECT seq FROM ${rows} j CROSS JOIN rx_eose_events hit
      ON hit.id = j.value ->> 0 AND +hit.pubkey = j.value ->> 1 AND +hit.kind <> ${DELETION})`
    dropTags(statements, isHit)
    statements.run(
      sql`UPDATE rx_eose_events AS e SET pubkey = NULL, kind = NULL, json = NULL, expires_at = 0 WHERE ${isHit}`,
    )
  }
}

function insert(statements: Statements, kept: readonly Kept[]): void {
  const last = Number(statements.text(sql`SELECT max(seq) FROM rx_eose_events`) ?? 0)
  const rowOf = ({ id, created_at, expires_at, event }: Kept): unknown[] => [
    id,
    created_at,
    event?.pubkey,
    event?.kind,
    expires_at,
    event,
  ]
  for (const rows of batchesOf(kept, rowOf)) {
    statements.run(sql`INSERT INTO rx_eose_events (id, created_at, pubkey, kind, expires_at, json)
      SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5 FROM ${rows}`)
  }
  statements.run(sql`INSERT OR IGNORE INTO rx_eose_tags ${tagRows(sql`e.seq > ${last}`)}`)
}

export function writeEvents(statements: Statements, receipts: readonly Receipt[]): void {
  const arrivals = arrivalsOf(receipts)
  if (arrivals.length === 0) return
  const fresh = statements
    .list<number>(
      sql`SELECT group_concat(j.key) FROM json_each(${JSON.stringify(arrivals.map(({ id }) => id))}) j
        WHERE NOT EXISTS (SELECT 1 FROM rx_eose_events e WHERE e.id = j.value)`,
    )
    .map((index) => arrivals[index] as Arrival)
  if (fresh.length > 0) {
    const { kept, marks, targets } = settle(fresh, readMarks(statements, fresh))
    bury(statements, targets)
    insert(statements, kept)
    writeMarks(statements, marks)
  }
  for (const { relay = '', identity, events } of receipts) {
    const name = sql`${escaped(relay)}, ${escaped(identity)}`
    statements.run(sql`INSERT OR IGNORE INTO rx_eose_sources (relay, identity) VALUES (${name})`)
    statements.run(sql`INSERT OR IGNORE INTO rx_eose_origins
      SELECT seq, (SELECT source FROM rx_eose_sources WHERE (relay, identity) = (${name})), created_at
      FROM json_each(${JSON.stringify(events.map(({ id }) => id))}) j CROSS JOIN rx_eose_events e ON e.id = j.value`)
  }
}

export function dropEvents(statements: Statements, before: number): void {
  const isOld = sql`e.created_at < ${before}`
  dropTags(statements, isOld)
  statements.run(sql`DELETE FROM rx_eose_origins WHERE seq IN (SELECT seq FROM rx_eose_events e WHERE ${isOld})`)
  statements.run(sql`DELETE FROM rx_eose_events AS e WHERE ${isOld}`)
}
