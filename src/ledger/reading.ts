/** A page as the rules see it, and the endings that all kinds of span share. */
import { hadRoom, type PageSize } from './capacity'
import { giveUp, type Ledger, replace, type Span, settle } from './ledger'
import type { Circumstances, Page } from './page'
import { dropGuessesBelow } from './parallel'

const MAX_BARREN_REQUESTS = 64
export const MAX_MISSES = 5
export const NOT_BACK = { reason: 'protocol', detail: 'events that the relay had sent did not come back' } as const

export interface Reading extends Circumstances {
  readonly page: Page
  readonly size: PageSize
  /** The times that answer the request. They can reach a second beyond the span, and below it to its floor. */
  readonly times: readonly number[]
  readonly more: boolean
  readonly saidFinish: boolean
}

export function isFinished(ledger: Ledger, { saidFinish, finish }: Reading): boolean {
  return saidFinish && finish === 'trust' && !ledger.contradicted
}

/** Whether the page was not cut off. */
export function isUncut({ capacity }: Ledger, { more, size, statedCap }: Reading): boolean {
  return !more && hadRoom(capacity, size, statedCap)
}

export function exhaust(ledger: Ledger, span: Span, { saidFinish, finish }: Reading): Ledger {
  return settle(
    dropGuessesBelow(ledger, span),
    span,
    saidFinish && finish !== 'ignore' && !ledger.contradicted ? 'finish' : 'exhausted',
  )
}

/** Goes on with `next` after a page that moved no cursor, for as long as the allowance lasts. */
export function stall(ledger: Ledger, span: Span, ...next: Span[]): Ledger {
  const barren = ledger.barren + next.length
  if (next.length > 0 && barren <= MAX_BARREN_REQUESTS) return replace({ ...ledger, barren }, span, ...next)
  return giveUp(ledger, span, {
    reason: 'unpageable',
    detail: 'the relay holds more, but its pages give nothing to go on from',
  })
}

/** The span after a second and the span up to it, with nothing settled. */
export function splitAt(span: Span, at: number): Span[] {
  const fresh = { ...span, edge: undefined, lookup: undefined, misses: 0, guess: false, pace: undefined }
  return [
    { ...fresh, since: at + 1, floor: at + 1 },
    { ...fresh, until: at, floor: span.since },
  ]
}

/** Hidden or unwanted events fill the page. Halves of the span may each fit in one. */
export function splitBarren(ledger: Ledger, span: Span, { page, now }: Reading): Ledger {
  const { since, until } = span
  if (since >= until) return stall(ledger, span)
  const unwanted = page.unwanted.filter((time) => time >= since && time < until).sort((a, b) => a - b)
  const middle = until === Infinity ? Math.max(now, since * 2) : Math.floor((since + until) / 2)
  // Unwanted events never move a cursor, but they show where a split leaves an upper half that fits in a page.
  const at = (unwanted.length > page.frames / 2 ? unwanted[unwanted.length >> 2] : undefined) ?? middle
  return stall(ledger, span, ...splitAt(span, at))
}
