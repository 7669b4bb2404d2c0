import { randomUUID } from 'node:crypto'
import { openSync, readSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { NostrEvent } from '../../index'
import { writing } from '../exit'
import { writeFully } from '../output/files'

/** Where an event lies in a spool. */
export type Place = readonly [offset: number, length: number]

/** Up to this much stays in memory. */
const HELD_BYTES = 32 * 2 ** 20
const NAME = `a temporary file in ${tmpdir()}`

/** Keeps the checked events of an export of any size. A pipe cannot be read again, and a file may have changed. */
export class Spool {
  readonly #held = Buffer.allocUnsafe(HELD_BYTES)
  #fd: number | undefined
  #end = 0

  put(event: NostrEvent): Place {
    const bytes = Buffer.from(JSON.stringify(event))
    // No event lies partly in memory.
    if (this.#end + bytes.length > HELD_BYTES) this.#end = Math.max(this.#end, HELD_BYTES)
    const offset = this.#end
    if (offset < HELD_BYTES) bytes.copy(this.#held, offset)
    else writing(NAME, () => writeFully(this.#open(), bytes))
    this.#end += bytes.length
    return [offset, bytes.length]
  }

  get([offset, length]: Place): NostrEvent {
    if (offset < HELD_BYTES) return JSON.parse(this.#held.toString('utf8', offset, offset + length))
    const bytes = Buffer.allocUnsafe(length)
    readSync(this.#open(), bytes, 0, length, offset - HELD_BYTES)
    return JSON.parse(bytes.toString())
  }

  /** The file has no name, so it goes with the process, however that ends. */
  #open(): number {
    if (this.#fd !== undefined) return this.#fd
    const path = join(tmpdir(), `rx-eose-${randomUUID()}`)
    this.#fd = openSync(path, 'wx+', 0o600)
    rmSync(path)
    return this.#fd
  }
}
