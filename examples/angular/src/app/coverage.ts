import { type Gap, isSettled, type RelayStatus, type TimeRange } from 'rx-eose'
import { gapKey, type Retries } from './retries'

export interface OpenGap extends TimeRange {
  readonly key: string
  readonly gap: Gap
  /** `failed` means that a retry left it as it was. */
  readonly retry: 'none' | 'running' | 'failed'
}

/** One relay's status, corrected by the retries of its gaps. */
export interface Coverage {
  readonly url: string
  readonly status: RelayStatus
  readonly pending: readonly TimeRange[]
  readonly gaps: readonly OpenGap[]
  /** The oldest second that is known to matter. */
  readonly oldest: number | undefined
  /** Notes that retries brought, some of which the feed may have had. */
  readonly recovered: number
  /** Nothing is pending and no gap is left. */
  readonly isWhole: boolean
}

function gapsOf(status: RelayStatus): readonly Gap[] {
  return 'gaps' in status ? status.gaps : []
}

export function coverageOf(url: string, status: RelayStatus, retries: Retries): Coverage {
  const used = new Map<string, RelayStatus>()
  // A retry that fails in part leaves smaller gaps, which may have been retried in their turn.
  const remainsOf = (gap: Gap): OpenGap[] => {
    const key = gapKey(gap)
    const retry = retries.get(key)
    const open = { key, gap, since: gap.filter.since ?? 0, until: gap.filter.until }
    if (!retry) return [{ ...open, retry: 'none' }]
    if (!isSettled(retry)) return [{ ...open, retry: 'running' }]
    if (used.has(key)) return [{ ...open, retry: 'failed' }]
    used.set(key, retry)
    return gapsOf(retry).flatMap(remainsOf)
  }
  const gaps = [
    ...new Map(
      gapsOf(status)
        .flatMap(remainsOf)
        .map((gap) => [gap.key, gap]),
    ).values(),
  ]
  const outage = status.behindSince === undefined ? [] : [{ since: status.behindSince }]
  const pending = [...(isSettled(status) ? [] : status.pending), ...outage]
  const oldest = Math.min(...[status, ...used.values()].map((each) => each.oldest ?? Infinity))
  return {
    url,
    status,
    pending,
    gaps,
    oldest: Number.isFinite(oldest) ? oldest : undefined,
    recovered: [...used.values()].reduce((sum, { events }) => sum + events, 0),
    isWhole: isSettled(status) && pending.length === 0 && gaps.length === 0,
  }
}
