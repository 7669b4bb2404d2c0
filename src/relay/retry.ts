import type { Attempt, Exchange } from './exchange'
import type { Fault } from './fault'

type Kind = Fault['kind']

/**
 * Tries before a fault is final, for one request and, but for `error`, for the relay as a whole. Four timeouts and
 * their pauses stay under five times `timeoutMs`. Ten pauses outlast a rate limit that counts by the minute.
 */
const TRIES: Partial<Record<Kind, number>> = { timeout: 4, unreachable: 4, error: 4, dropped: 7, rate: 10, busy: 10 }

export function triesFor(kind: Kind): number {
  return TRIES[kind] ?? 0
}

/** Whether the fault is held against the relay as a whole, so that all its requests pause. */
export function isShared({ conversation }: Exchange, kind: Kind): boolean {
  return kind !== 'error' && kind in TRIES && !(conversation.patienceMs && kind === 'timeout')
}

/** Relays close the socket on a message that is too long, or ignore it. */
export function mayBeTooLong({ conversation, failures }: Exchange, attempt: Attempt, kind: Kind): boolean {
  return (
    (kind === 'dropped' || (kind === 'timeout' && failures > 1)) && !attempt.answeredAt && !conversation.progress?.()
  )
}

/** What follows a failed attempt, which `failures` already counts unless it was `blameless`. */
export function remedyFor(
  exchange: Exchange,
  attempt: Attempt | undefined,
  kind: Kind,
  blameless: boolean,
): 'sign-in' | 'lower-limit' | 'retry' | 'retry-alone' | 'give-up' {
  const { conversation, failures, isAlone } = exchange
  if (conversation.mode === 'raw' || exchange.isOver) return 'give-up'
  if ((kind === 'auth' || kind === 'restricted') && !conversation.isOptional) return 'sign-in'
  if (kind === 'limit') return 'lower-limit'
  if (blameless || (failures < triesFor(kind) && (kind === 'error' || isShared(exchange, kind)))) return 'retry'
  // One subscription too many can be refused in any words.
  const mayBeCrowded = (kind === 'refused' || kind === 'error') && conversation.closeWith && attempt?.hasCompany
  return mayBeCrowded && !isAlone ? 'retry-alone' : 'give-up'
}
