import { closeSync, existsSync, fsyncSync, openSync, realpathSync, renameSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Checkpoint } from '../../index'
import { isRecord } from '../../protocol/event'
import { parseJson } from '../../protocol/messages'
import { isCount } from '../../protocol/mistake'
import { UsageError, writing } from '../exit'
import type { Clock } from '../input/filters'
import { readText } from '../input/text'
import type { Extent } from './scan'
import { writeFully } from './sink'

/** What `--checkpoint` keeps. It is true of any file that starts with `output`. */
export interface Saved {
  readonly clock: Clock
  /** The run got to its report without being stopped. */
  readonly hasEnded: boolean
  readonly output: Extent
  readonly query: Checkpoint
}

const FORMAT = 'rx-eose fetch 1'

function isSaved(value: unknown): value is Saved {
  if (!isRecord(value) || value.format !== FORMAT) return false
  const { clock, output, query } = value
  return (
    isRecord(clock) && isRecord(output) && isRecord(query) && [clock.since, clock.until, output.bytes].every(isCount)
  )
}

/** The checkpoint in a file, or undefined if there is none yet. */
export function loadSaved(path: string): Saved | undefined {
  const text = existsSync(path) ? readText(path, `--checkpoint ${path}`) : ''
  if (text.trim() === '') return undefined
  const saved = parseJson(text)
  if (isSaved(saved)) return saved
  throw new UsageError(`${path} is damaged, or is no checkpoint of this version: delete it, or choose another file`)
}

function syncFolder(path: string): void {
  // Windows cannot open a folder, and some file systems cannot sync one. Losing the rename only loses progress.
  try {
    const fd = openSync(path, 'r')
    try {
      fsyncSync(fd)
    } finally {
      closeSync(fd)
    }
  } catch {}
}

/** Replaces the file in one step, so that a crash leaves either the old checkpoint or the new. */
export function storeSaved(path: string, saved: Saved): void {
  writing(path, () => {
    const target = existsSync(path) ? realpathSync(path) : path
    const draft = `${target}.tmp`
    const fd = openSync(draft, 'w')
    try {
      writeFully(fd, Buffer.from(`${JSON.stringify({ format: FORMAT, ...saved })}\n`))
      fsyncSync(fd)
    } catch (error) {
      rmSync(draft, { force: true })
      throw error
    } finally {
      closeSync(fd)
    }
    renameSync(draft, target)
    syncFolder(dirname(target))
  })
}
