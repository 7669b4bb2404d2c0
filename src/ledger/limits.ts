/** The ways in which valid events, and not pages, end a filter early: its `limit` is reached, or its `ids` are found. */
import { withFilter } from './edits'
import { hasId, withIds } from './id-set'
import type { Input } from './input'
import { askedOf, type FilterId, type Ledger, type Lost, type Outcome, type Part, partOf } from './ledger'
import { withNewest } from './outages'

export function isFound(ledger: Ledger, part: Part): boolean {
  const { found } = askedOf(ledger, part)
  return found.length > 0 && (part.lists.ids?.every((id) => hasId(found, id)) ?? false)
}

/** Pages may have shown events from the cutoff back, but those were not delivered, so all of that time is skipped. */
function skip(ledger: Ledger, filter: FilterId): Ledger {
  const { skipped } = ledger
  const asked = askedOf(ledger, { filter })
  const at = skipped.findLastIndex((part) => part.filter === filter)
  return { ...ledger, skipped: skipped.toSpliced(at < 0 ? skipped.length : at, 1, partOf(asked, 0, asked.cutoff)) }
}

function keep<Item>(items: readonly Item[], isKept: (item: Item) => boolean): readonly Item[] {
  return items.every(isKept) ? items : items.filter(isKept)
}

/** The ledger without the spans and gaps that are no longer needed, of one filter or of all. */
export function trim(ledger: Ledger, only?: FilterId): Ledger {
  const asked = only === undefined ? undefined : askedOf(ledger, { filter: only })
  if (asked && asked.cutoff === undefined && asked.found.length === 0) return ledger
  const cutShort = new Set<FilterId>()
  const isNeeded = (part: Part & Partial<Pick<Lost, 'reason'>>): boolean => {
    if (asked && part.filter !== only) return true
    if (isFound(ledger, part)) return false
    const { cutoff = -1 } = askedOf(ledger, part)
    const isSurplus = part.origin === 'history' && part.until <= cutoff && part.reason !== 'auth'
    if (isSurplus) cutShort.add(part.filter)
    return !isSurplus
  }
  const [spans, gaps] = [keep(ledger.spans, isNeeded), keep(ledger.gaps, isNeeded)]
  return spans === ledger.spans && gaps === ledger.gaps
    ? ledger
    : [...cutShort].reduce(skip, { ...ledger, spans, gaps })
}

export function onFound(ledger: Ledger, input: Extract<Input, { type: 'found' }>): Outcome {
  const before = askedOf(ledger, input).found
  const found = withIds(
    before,
    input.events.map(({ id }) => id),
  )
  if (found === before) return { rule: 'found', ledger }
  // This can end the span before its page is read.
  const dated = withNewest(
    ledger,
    input.events.map(({ created_at }) => created_at),
    input.now,
  )
  return { rule: 'found', ledger: withFilter(dated, input, { found }) }
}

export function onFilled(before: Ledger, input: Extract<Input, { type: 'filled' }>): Outcome {
  const { filter, cutoff, hasMore } = input
  const isMoved = askedOf(before, input).cutoff !== cutoff
  const ledger = isMoved ? withFilter(before, input, { cutoff }) : before
  const isSkipping = hasMore && (isMoved || !before.skipped.some((part) => part.filter === filter))
  return { rule: 'limit-reached', ledger: isSkipping ? skip(ledger, filter) : ledger }
}
