/** NIP-50 results are ranked and not in order of time, so there is no second to go on from. */
import { giveUp, settle } from '../edits'
import type { Ledger, Outcome, Span } from '../ledger'
import { isFinished, type Reading } from './reading'

export function readSearch(ledger: Ledger, span: Span, reading: Reading): Outcome {
  if (isFinished(ledger, reading)) return settle('finish', ledger, span, 'finish')
  return giveUp('ranked', ledger, span, {
    reason: 'unpageable',
    detail: 'search results are ranked, so only one page can be read',
  })
}
