/** For a store that heeds neither order nor times: all that matches the lists, in one page or not at all. */
import { giveUp } from '../edits'
import type { Ledger, Outcome, Span } from '../ledger'
import { exhaust, isUncut, type Reading, withoutPaging } from './reading'

export function readWhole(ledger: Ledger, span: Span, reading: Reading): Outcome {
  const { answer, statedCap } = reading
  // Every cap that such a store is known to have is a multiple of 25.
  const isShort = answer.frames < Math.min(answer.limit, statedCap) && answer.frames % 25 !== 0 && !answer.more
  if (isShort || isUncut(ledger, reading)) return exhaust('one-page', withoutPaging(ledger, span), span, reading)
  return giveUp('ignores-until', ledger, span, {
    reason: 'protocol',
    detail: 'the relay cannot page a filter of #p with no kinds: add some',
  })
}
