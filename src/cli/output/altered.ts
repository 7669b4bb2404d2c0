/**
 * Events that were altered in a backup. They are moved beside it, so that the true ones are fetched again and not taken
 * for copies, and each is deleted from there once the true one is back.
 */
import { rmSync } from 'node:fs'
import { getEventHash } from 'nostr-tools/pure'
import { isEvent, isRecord, type NostrEvent } from '../../protocol/event'
import { LocalCheck } from '../../verify/local'
import { writing } from '../exit'
import { beside, replaceFile } from './files'
import { ended, jsonOf, linesOf } from './lines'

/** How closely events are checked. Under `--no-verify` it is only that each hashes to its id. */
export type Scrutiny = 'ids' | 'signatures'

/** The id that the fields make, if they have the form for one. */
function hashOf(value: unknown): string | undefined {
  try {
    return getEventHash(value as NostrEvent)
  } catch {
    return undefined
  }
}

function* placed(path: string): Generator<[offset: number, line: Buffer]> {
  let offset = 0
  for (const line of linesOf(path)) {
    yield [offset, line]
    offset += line.length
  }
}

/** A test of whether an event is as its author made it. */
export function checkFor(scrutiny: Scrutiny): (event: NostrEvent) => Promise<boolean> {
  const local = new LocalCheck()
  return async (event) => {
    if (scrutiny === 'ids') return hashOf(event) === event.id
    for (;;) {
      const verdict = local.check(event)
      if (verdict !== undefined) return verdict
      await local.prepare()
    }
  }
}

/** The offsets of the lines from `start` to `end` whose events fail the check. */
export async function findAltered(path: string, start: number, end: number, scrutiny: Scrutiny): Promise<Set<number>> {
  const isTrue = checkFor(scrutiny)
  const altered = new Set<number>()
  for (const [offset, line] of placed(path)) {
    if (offset >= end) break
    const value = offset < start ? undefined : jsonOf(line)
    if (value !== undefined && !(isEvent(value) && (await isTrue(value)))) altered.add(offset)
  }
  return altered
}

/** Moves those lines out. They are saved first, so a crash leaves them in one file or in both. */
export function moveAltered(path: string, offsets: ReadonlySet<number>): void {
  const aside = beside(path, 'altered')
  function* part(isAltered: boolean): Generator<Buffer> {
    if (isAltered) yield* ended(linesOf(aside))
    for (const [offset, line] of placed(path)) if (offsets.has(offset) === isAltered) yield line
  }
  replaceFile(aside, ended(part(true)), path)
  replaceFile(path, part(false))
}

/** Deletes the altered events whose true ones the backup now holds, and counts those and the rest. */
export function settleAltered(path: string, holds: (id: string) => boolean): { mended: number; lost: number } {
  const aside = beside(path, 'altered')
  const counts = { mended: 0, lost: 0 }
  // If it was the id that was altered, the other fields still make the true one.
  const isMended = (value: unknown): boolean =>
    isRecord(value) && [value.id, hashOf(value)].some((id) => typeof id === 'string' && holds(id))
  function* rest(): Generator<Buffer> {
    for (const line of linesOf(aside)) if (!isMended(jsonOf(line))) yield line
  }
  writing(aside, () => {
    for (const line of linesOf(aside)) counts[isMended(jsonOf(line)) ? 'mended' : 'lost']++
    if (counts.lost === 0) rmSync(aside, { force: true })
    else if (counts.mended > 0) replaceFile(aside, rest(), path)
  })
  return counts
}
