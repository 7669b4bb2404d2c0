import type { Exchange } from './exchange'

/** The timeout is counted in ticks, so that time in which this process was blocked is not held against the relay. */
export const TICKS = 8

/** Advances the unanswered exchanges, oldest first, by one tick. Returns those that have been quiet for too long. */
export function overdue(unanswered: readonly Exchange[], timeoutMs: number): Exchange[] {
  let isLineBusy = false
  return unanswered.filter(({ attempt, conversation }) => {
    if (!attempt || attempt.hasEnded) return false
    const progress = conversation.progress?.() ?? 0
    const hasProgressed = progress > attempt.progress
    attempt.progress = progress
    isLineBusy ||= hasProgressed
    // A page that has not begun may be stuck behind an earlier one on a slow line.
    attempt.quietMs = hasProgressed || (isLineBusy && progress === 0) ? 0 : attempt.quietMs + timeoutMs / TICKS
    return Math.min(attempt.quietMs, Date.now() - attempt.sentAt) >= (conversation.patienceMs ?? timeoutMs)
  })
}
