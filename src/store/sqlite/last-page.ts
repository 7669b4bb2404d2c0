/** A query reads much the same page for each of its relays in turn, so the last page is kept, until memory is collected. */
import type { NostrEvent } from '../../protocol/event'
import { type Statements, sql } from './sql'

type BySeq = Map<number, NostrEvent>

/** Filled anew for each page. A `WeakRef` to each would keep all of them until the next full collection. */
interface Holder {
  version?: string | undefined
  events?: BySeq
}

const holders = new WeakMap<Statements, WeakRef<Holder>>()

/** The events of the last page, and the place for those of the next. */
export function turnPage(statements: Statements): { last: BySeq; next: BySeq } {
  const holder = holders.get(statements)?.deref() ?? {}
  // After a rollback or a rebuild, a `seq` can name another event. Any write, on any connection, changes this.
  const version = statements.text(sql`SELECT data_version || ' ' || total_changes() FROM pragma_data_version`)
  const last = (holder.version === version && holder.events) || new Map()
  const next: BySeq = new Map()
  holders.set(statements, new WeakRef(Object.assign(holder, { version, events: next })))
  return { last, next }
}
