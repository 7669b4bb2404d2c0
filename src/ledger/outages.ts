/** Events that reach a relay after it was read. Their dates are their authors' choice, so they are looked for by margin. */
import { GIFT_WRAP } from '../protocol/kinds'
import { owe } from './edits'
import { type Asked, type Ledger, type Outcome, type Part, partOf } from './ledger'
import { byFilter } from './read'
import { mergeRanges } from './region'

export const DEFAULT_MARGIN_SECONDS = 600
/** NIP-17 dates gift wraps up to two days back. */
const GIFT_WRAP_SECONDS = 2 * 86_400

/** Where to look for a filter's events that have arrived since its `asOf`. Nowhere, if it ends before that. */
export function arrivalsOf(asked: Asked, marginSeconds: number, origin: Part['origin']): Part[] {
  const margin = marginSeconds + ((asked.lists.kinds?.includes(GIFT_WRAP) ?? true) ? GIFT_WRAP_SECONDS : 0)
  const part = { ...partOf(asked, asked.asOf - margin), origin }
  return part.since <= part.until ? [part] : []
}

/** Owes all that may have arrived, and tries again the gaps that an outage can cause. */
export function oweOutage(ledger: Ledger, marginSeconds = ledger.plan.marginSeconds): Ledger {
  const isPassing = ({ reason }: Ledger['gaps'][number]): boolean =>
    reason === 'timeout' || reason === 'unreachable' || reason === 'refused'
  const reopened = ledger.gaps.filter(isPassing)
  const earlier = byFilter(reopened.filter(({ origin }) => origin === 'outage'))
  const outages = ledger.filters.flatMap((asked) =>
    mergeRanges([...arrivalsOf(asked, marginSeconds, 'outage'), ...(earlier.get(asked.filter) ?? [])]).map(
      ({ since, until }): Part => ({ ...partOf(asked, since, until), origin: 'outage' }),
    ),
  )
  const gaps = ledger.gaps.filter((gap) => !isPassing(gap))
  const filters = ledger.filters.map((asked) => (asked.isReconciled ? { ...asked, isReconciled: false } : asked))
  return owe({ ...ledger, gaps, filters }, [...outages, ...reopened.filter(({ origin }) => origin !== 'outage')])
}

export function onListening(ledger: Ledger, asOf: number): Outcome {
  return { rule: 'listening', ledger: { ...ledger, filters: ledger.filters.map((asked) => ({ ...asked, asOf })) } }
}

export function catchUp(ledger: Ledger, at: number): Outcome {
  return { rule: 'catch-up', ledger: onListening(oweOutage(ledger), at).ledger }
}
