/** NIP-50 results are ranked and not in order of time, so there is no second to go on from. */
import { hasQuirk } from '../../protocol/software'
import { giveUp, goOn, settle } from '../edits'
import type { Circumstances } from '../input'
import type { Ledger, Outcome, Span } from '../ledger'
import { isFinished, type Reading } from './reading'
import { controlStep } from './step'

/** A relay without NIP-50 may ignore `search`, and send events that have nothing to do with it. */
export function introduce(ledger: Ledger, span: Span, { info }: Circumstances): Outcome | undefined {
  const isInDoubt =
    (info?.supported_nips?.includes(50) === false || hasQuirk(info, 'mayIgnoreSearch')) &&
    !ledger.traits.habits.passed?.search
  if (span.step.type !== 'search' || span.step.isVetted || !isInDoubt) return undefined
  return goOn('control', ledger, span, { ...span, step: controlStep('search') })
}

export function readSearch(ledger: Ledger, span: Span, reading: Reading): Outcome {
  if (isFinished(ledger, reading)) return settle('finish', ledger, span, 'finish')
  return giveUp('ranked', ledger, span, {
    reason: 'unpageable',
    detail: 'search results are ranked, so only one page can be read',
  })
}
