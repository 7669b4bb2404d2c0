/** The steps that a span can be in. Each has a file here, with its request and how the answer is read. */
import type { PageSize } from '../capacity'
import type { Region } from '../region'

/** The size of a page, and whether the relay said that there is more. */
export interface Answer extends PageSize {
  readonly more: boolean
}

/** The page that showed events in a span's newest second. The next page must show that second again. */
export interface Edge extends Answer {
  /** The `until` that it was asked with. */
  readonly from: number
  readonly oldest: number
  readonly saidFinish: boolean
}

/** What paging by time carries from one page to the next. */
export interface Cursor {
  /** The `since` to ask with. Below the span's own for a parallel span, which ends when a page crosses into the next. */
  readonly floor: number
  readonly edge: Edge | undefined
  /** Pages in a row on which the edge did not come back. */
  readonly misses: number
}

/** Ask for the newest page of the span. */
export interface PageStep extends Cursor {
  readonly type: 'page'
  /** Seconds of history that a page has covered lately. */
  readonly pace: number | undefined
  /** Split off for parallel paging, and not yet known to hold anything. */
  readonly isGuess: boolean
  /** A guess found nothing before this second, so it is not worth splitting below it. */
  readonly bottom: number | undefined
}

/** A page held only the newest second. Look past that second. */
export interface PastStep extends Omit<PageStep, 'type'> {
  readonly type: 'past'
  readonly stuck: Answer
}

/** Find a way into one crowded second. */
export interface TieStep extends Cursor {
  readonly type: 'tie'
  /** The second alone, a broader filter that may show a larger page, or another limit. */
  readonly way: 'exact' | 'probe' | 'limit'
  /** The fullest answer so far. */
  readonly best: Answer | undefined
  readonly tried: readonly number[]
}

/** Ask for the ids that have not come. */
export interface IdsStep {
  readonly type: 'ids'
  /** Some that have come, and whether their page said `finish`. */
  readonly witnesses: readonly string[]
  readonly saidFinish: boolean
  /** Pages in a row on which no witness came back. */
  readonly misses: number
}

/** Ask for the one page of a search. */
export interface SearchStep {
  readonly type: 'search'
}

/** Ask again for seconds that a page has covered, to see whether it left any of their events out. */
export interface OrderTestStep {
  readonly type: 'order-test'
  /** How many events that page showed in them. */
  readonly expected: number
}

/** Compare sets by NIP-77. */
export interface SyncStep {
  readonly type: 'sync'
  /** The last way into a crowded second, or a check of what has been paged. */
  readonly purpose: 'tie' | 'check'
  /** A set of fewer ids cannot be whole. */
  readonly atLeast: number
  /** The second check, after the first has found events that paging missed. */
  readonly isRepeat: boolean
}

export type Step = PageStep | PastStep | TieStep | IdsStep | SearchStep | OrderTestStep | SyncStep

export function pageStep(floor: number): PageStep {
  return { type: 'page', floor, edge: undefined, misses: 0, pace: undefined, isGuess: false, bottom: undefined }
}

export function syncStep(purpose: SyncStep['purpose'], atLeast = 0): SyncStep {
  return { type: 'sync', purpose, atLeast, isRepeat: false }
}

/** The step with which the reading of a region begins. */
export function firstStep({ lists, since }: Region): Step {
  if (lists.search !== undefined) return { type: 'search' }
  return lists.ids ? { type: 'ids', witnesses: [], saidFinish: false, misses: 0 } : pageStep(since)
}
