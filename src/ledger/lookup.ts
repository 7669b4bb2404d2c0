/**
 * A span with `ids` is paged by its list and not by time. Stores look ids up one by one: in the order listed
 * (chorus), in hash order (rust-nostr), or with no regard for the rest of the filter (khatru on LMDB).
 */
import type { Filter } from '../protocol/filter'
import { halve } from '../protocol/filter-size'
import { giveUp, type Ledger, replace, type Span } from './ledger'
import { exhaust, isFinished, isUncut, MAX_MISSES, NOT_BACK, type Reading, splitBarren, stall } from './reading'

/** An id that has come is asked for again, so that a relay that has begun to answer with nothing is noticed. */
export function witnessOf({ lookup, misses = 0 }: Span): string | undefined {
  return lookup?.witnesses[misses % lookup.witnesses.length]
}

function narrowed(span: Span, lists: Filter): Span {
  return { ...span, lists: { ...span.lists, ...lists } }
}

export function readLookup(before: Ledger, span: Span, ids: string[], reading: Reading): Ledger {
  const { page, saidFinish, isValid } = reading
  const came = ids.filter((id) => page.ids.includes(id))
  const valid = came.filter(isValid)
  const ledger: Ledger = span.lookup?.saidFinish && valid.length > 0 ? { ...before, contradicted: true } : before
  if (isFinished(ledger, reading)) return exhaust(ledger, span, reading)

  // A forged or unwanted copy stays on the list for as long as others come, in case the real one was cut off.
  const answered = valid.length > 0 ? valid : came
  const left = ids.filter((id) => !answered.includes(id))
  if (left.length === 0) return valid.length > 0 ? replace(ledger, span) : exhaust(ledger, span, reading)
  if (answered.length > 0) {
    // Until a page has held two, a witness might leave no room for another.
    const witnesses = valid.length > 1 ? valid.slice(0, MAX_MISSES) : (span.lookup?.witnesses ?? [])
    const rest = { ...narrowed(span, { ids: left }), lookup: { witnesses, saidFinish }, misses: 0 }
    return replace({ ...ledger, barren: 0 }, span, rest)
  }

  const witness = witnessOf(span)
  const hasRoom = isUncut(ledger, reading)
  if (hasRoom && (!witness || page.ids.includes(witness))) return exhaust(ledger, span, reading)
  if (!hasRoom && (page.unwanted.length > 0 || ids.length === 1)) return splitBarren(ledger, span, reading)
  const misses = (span.misses ?? 0) + 1
  if (hasRoom && misses > MAX_MISSES) return giveUp(ledger, span, NOT_BACK)
  // Hidden events may be filling the page, and half of the list has fewer of them.
  const halves = halve({ ids }) ?? [{ ids }]
  return stall(ledger, span, ...halves.map((half) => ({ ...narrowed(span, half), misses })))
}
