/**
 * An output file and its checkpoint. The checkpoint is true at every moment because of this order: an event is written
 * before the query's next message is taken, the file is synced, and only then is the checkpoint replaced.
 */
import type { Checkpoint, Filter } from '../../index'
import { type Clock, type Draft, toFilters } from '../input/filters'
import { Archive } from './archive'
import { loadSaved, type Saved, storeSaved } from './checkpoint-file'
import { lock } from './lock'

/** A crash costs about this much work. Saving after every page would have the fetch wait on the disk. */
const SAVE_EVERY_MS = 500

/**
 * Ages keep the meaning that they had on the first run, since a checkpoint is bound to its filters. But an `until`
 * held for good would never let in anything new, so it moves on after a run that ended, and the range is read again.
 */
function carryOn(drafts: readonly Draft[], saved: Saved | undefined, now: number): { clock: Clock; hasMoved: boolean } {
  if (!saved) return { clock: { since: now, until: now }, hasMoved: false }
  const clock = saved.hasEnded ? { ...saved.clock, until: now } : saved.clock
  return {
    clock,
    hasMoved: JSON.stringify(toFilters(drafts, clock)) !== JSON.stringify(toFilters(drafts, saved.clock)),
  }
}

/** The files of one `fetch --checkpoint`, opened and mended. */
export class Backup {
  readonly archive: Archive
  readonly filters: Filter[]
  readonly resume: Checkpoint | undefined
  /** What the user should know about how this run starts. */
  readonly notes: string[] = []
  readonly #path: string
  readonly #clock: Clock
  #latest: Checkpoint | undefined
  #savedAt = -Infinity
  #timer: NodeJS.Timeout | undefined

  constructor(path: string, output: string, drafts: readonly Draft[], now: number) {
    lock(path)
    const saved = loadSaved(path)
    const { clock, hasMoved } = carryOn(drafts, saved, now)
    this.#path = path
    this.#clock = clock
    this.filters = toFilters(drafts, clock)
    this.archive = new Archive(output, saved?.output)
    const { isIntact, tornBytes } = this.archive
    this.resume = isIntact && !hasMoved ? saved?.query : undefined
    if (tornBytes > 0) this.notes.push(`Removed a torn line from the end of ${output}.`)
    if (saved && !isIntact)
      this.notes.push(`${output} is not as the checkpoint left it, so everything is read again to fill it.`)
    else if (hasMoved) this.notes.push('--until has moved since the last run, so the whole range is read again.')
  }

  /** Takes a checkpoint whose events have all been written, and saves it soon. */
  note(checkpoint: Checkpoint, onError: (error: unknown) => void): void {
    this.#latest = checkpoint
    const waitMs = this.#savedAt + SAVE_EVERY_MS - performance.now()
    if (waitMs <= 0) return this.save(false)
    this.#timer ??= setTimeout(() => {
      try {
        this.save(false)
      } catch (error) {
        onError(error)
      }
    }, waitMs)
  }

  /** Saves the latest checkpoint now. */
  save(hasEnded: boolean): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const output = this.archive.sync()
    if (this.#latest) storeSaved(this.#path, { clock: this.#clock, hasEnded, output, query: this.#latest })
    this.#savedAt = performance.now()
  }
}
