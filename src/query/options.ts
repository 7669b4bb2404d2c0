import { checkOptions, isCount, mistake } from '../protocol/mistake'
import type { QueryOptions } from './types'

/** Throws for a caller's mistake. A checkpoint is checked when it is read. */
export function checkQueryOptions(options: QueryOptions): void {
  checkOptions(
    options,
    ['patienceMs', 'maxEvents', 'maxDurationMs'],
    [
      'confirmFinish',
      'reconcile',
      'seen',
      'ordered',
      'demand',
      'live',
      'marginSeconds',
      'checkpoints',
      'resume',
      'signal',
    ],
  )
  const { ordered, patienceMs, demand, signal, marginSeconds = 0 } = options
  // `ordered: false` is a choice, as from a switch in a view.
  if (patienceMs && ordered === undefined) throw mistake('patienceMs', 'needs ordered')
  if (!isCount(marginSeconds)) throw mistake('marginSeconds', 'must be a whole number, 0 or more')
  if (demand && !demand.subscribe) throw mistake('demand', 'must be an observable of numbers')
  if (signal && !signal.addEventListener) throw mistake('signal', 'must be an AbortSignal')
}
