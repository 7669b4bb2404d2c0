/** Stored files are kept for ever, and indexers query them: a change here needs a new version, and a migration. */
import { damaged, storedEvictions, tooNew } from '../failure'
import type { Evictions } from '../store'
import { type Statements, sql } from './sql'

const VERSION = 1

export const SCHEMA = `
CREATE TABLE rx_eose_meta (version INTEGER NOT NULL, evictions INTEGER NOT NULL, evicted_before INTEGER NOT NULL);
INSERT INTO rx_eose_meta VALUES (1, 0, 0);

CREATE TABLE rx_eose_events (
  seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, created_at INTEGER NOT NULL,
  pubkey TEXT, kind INTEGER, expires_at INTEGER, json TEXT
);
CREATE INDEX rx_eose_by_time ON rx_eose_events (created_at);
CREATE INDEX rx_eose_by_kind ON rx_eose_events (kind, created_at);
CREATE INDEX rx_eose_by_author ON rx_eose_events (pubkey, created_at);
CREATE INDEX rx_eose_by_author_kind ON rx_eose_events (pubkey, kind, created_at);
CREATE INDEX rx_eose_mortal ON rx_eose_events (created_at, expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE rx_eose_tags (
  name TEXT NOT NULL, value TEXT NOT NULL, created_at INTEGER NOT NULL, seq INTEGER NOT NULL,
  PRIMARY KEY (name, value, created_at, seq)
) WITHOUT ROWID;

CREATE TABLE rx_eose_sources (
  source INTEGER PRIMARY KEY, relay TEXT NOT NULL, identity TEXT NOT NULL, UNIQUE (relay, identity)
);
CREATE TABLE rx_eose_origins (
  seq INTEGER NOT NULL, source INTEGER NOT NULL, created_at INTEGER NOT NULL, PRIMARY KEY (seq, source)
) WITHOUT ROWID;
CREATE INDEX rx_eose_by_source ON rx_eose_origins (source, created_at);

CREATE TABLE rx_eose_addresses (
  address TEXT PRIMARY KEY, latest_id TEXT, latest_at INTEGER, deleted_until INTEGER
) WITHOUT ROWID;
CREATE TABLE rx_eose_deletions (id TEXT NOT NULL, pubkey TEXT NOT NULL, PRIMARY KEY (id, pubkey)) WITHOUT ROWID;

CREATE TABLE rx_eose_claims (
  relay TEXT NOT NULL, identity TEXT NOT NULL, shape TEXT NOT NULL, claims TEXT NOT NULL,
  PRIMARY KEY (relay, identity, shape)
);
`

/** Undefined if the store has yet to be made. Every transaction checks, since another process may have upgraded it. */
export function checkSchema(statements: Statements): Evictions | undefined {
  const names = Array.from(SCHEMA.matchAll(/CREATE \w+ (\w+)/g), ([, name]) => name as string)
  const present = statements.list<string>(
    sql`SELECT group_concat(json_quote(name)) FROM sqlite_master WHERE name GLOB 'rx_eose_*'`,
  )
  if (!names.some((name) => present.includes(name))) return undefined
  // Every version keeps this one column.
  const versions = statements.list<unknown>(sql`SELECT group_concat(json_quote(version)) FROM rx_eose_meta`)
  if (versions.some((version) => typeof version === 'number' && version > VERSION)) throw tooNew()
  if (versions.length !== 1 || versions[0] !== VERSION) throw damaged('it has no version')
  const missing = names.find((name) => !present.includes(name))
  if (missing) throw damaged(`${missing} is missing`)
  const [count, before] = statements.list(sql`SELECT evictions || ',' || evicted_before FROM rx_eose_meta`)
  return storedEvictions(count, before)
}
