/** The only writer of a ledger. */
import { readAnswer } from './answers'
import { onAuthHint, readAs } from './identity'
import type { Input } from './input'
import type { FilterId, Ledger, Outcome, Span } from './ledger'
import { onFilled, onFound, trim } from './limits'
import { catchUp, onListening } from './outages'
import { splitForSpeed } from './parallel'
import { abandon, recover } from './recover'
import { introduce } from './steps/search'
import { readListing } from './steps/sync'

export interface Applied extends Outcome {
  /** The one filter whose spans it can have changed, if it was about one. */
  readonly filter: FilterId | undefined
}

function applyToSpan(ledger: Ledger, span: Span, input: Extract<Input, { span: number }>): Outcome | undefined {
  const { step } = span
  switch (input.type) {
    case 'page':
      return readAnswer(ledger, span, input)
    case 'failed':
      return recover(ledger, span, input)
    case 'listing':
      return step.type === 'sync' ? readListing(ledger, { ...span, step }, input) : undefined
    case 'introduced':
      return introduce(ledger, span, input)
    case 'split':
      return step.type === 'page' && step.pace ? splitForSpeed(ledger, { ...span, step }) : undefined
  }
}

function applyToWhole(ledger: Ledger, input: Exclude<Input, { span: number }>): Outcome {
  switch (input.type) {
    case 'read-as':
      return readAs(ledger, input.pubkey, input.wasAsked)
    case 'auth-hint':
      return onAuthHint(ledger)
    case 'found':
      return onFound(ledger, input)
    case 'filled':
      return onFilled(ledger, input)
    case 'listening':
      return onListening(ledger, input.at)
    case 'outage':
      return catchUp(ledger, input.at)
    case 'abandon':
      return abandon(ledger, input, input.isDiscarding)
  }
}

/** The ledger after an input, and the rule that applied. An input that changes nothing gives the same ledger back. */
export function apply(before: Ledger, input: Input): Applied {
  // The span may have been split or extended since its request left, or may be gone.
  const span = 'span' in input ? before.spans.find(({ id }) => id === input.span) : undefined
  const outcome = 'span' in input ? span && applyToSpan(before, span, input) : applyToWhole(before, input)
  const { ledger, rule } = outcome ?? { ledger: before, rule: 'stale' }
  const filter = 'filter' in input ? input.filter : span?.filter
  const mayOweMore = ledger.spans !== before.spans || ledger.gaps !== before.gaps
  const isNews = filter === undefined ? mayOweMore : ledger !== before
  return { ledger: isNews ? trim(ledger, filter) : ledger, rule, filter }
}
