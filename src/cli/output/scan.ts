import { createHash, type Hash } from 'node:crypto'
import { readSync } from 'node:fs'
import { isEvent } from '../../protocol/event'
import { parseJson } from '../../protocol/messages'
import { UsageError } from '../exit'

/** The start of a file: how long it is, and what it held. */
export interface Extent {
  readonly bytes: number
  readonly sha256: string
}

/** What an output file already holds. */
interface Scan {
  readonly ids: IdSet
  /** Where the last sound line ends. Anything after it is the wreck of a write. */
  readonly bytes: number
  /** Of those bytes, and open for more. */
  readonly hash: Hash
  readonly lacksNewline: boolean
  /** Whether the file still starts with the extent that was expected. */
  readonly isIntact: boolean
}

const NEWLINE = 10
const CHUNK_BYTES = 2 ** 16
/** Whole events with no line end between them. Inside a string, the second quote would be escaped. */
const RUN_ON = /\}[\s,]*\{\s*"\w/

/** Event ids as 32 bytes each, in many sets, since one `Set` cannot pass 2^24 entries. */
export class IdSet {
  size = 0
  readonly #sets: Set<string>[] = []

  /** False if it was there already. */
  add(id: string): boolean {
    const key = Buffer.from(id, 'hex').toString('latin1')
    const set = this.#sets[key.charCodeAt(31)] ?? new Set()
    this.#sets[key.charCodeAt(31)] = set
    if (set.has(key)) return false
    set.add(key)
    this.size++
    return true
  }
}

/** Each line with its line end, if it has one. */
function* linesOf(fd: number): Generator<Buffer> {
  let rest = Buffer.alloc(0)
  for (let position = 0; ; ) {
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES)
    const length = readSync(fd, chunk, 0, CHUNK_BYTES, position)
    if (length === 0) break
    position += length
    rest = Buffer.concat([rest, chunk.subarray(0, length)])
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield rest.subarray(0, end + 1)
      rest = rest.subarray(end + 1)
    }
  }
  if (rest.length > 0) yield rest
}

/** What a file that cannot be read back, such as a pipe, is taken to hold. */
export function emptyScan(): Scan {
  return { ids: new IdSet(), bytes: 0, hash: createHash('sha256'), lacksNewline: false, isIntact: false }
}

/** Reads an output file. Throws if it holds anything but events and a torn end, since it is then not ours to mend. */
export function scan(fd: number, path: string, expected: Extent | undefined): Scan {
  const { ids, hash } = emptyScan()
  let bytes = 0
  let number = 0
  let lacksNewline = false
  let isIntact = expected?.bytes === 0
  for (const line of linesOf(fd)) {
    number++
    const text = line.toString().trim()
    const value = parseJson(text)
    if (isEvent(value)) ids.add(value.id)
    else if (text !== '') {
      const isTorn = value === undefined && line.at(-1) !== NEWLINE && text.startsWith('{') && !RUN_ON.test(text)
      // After a power cut, the part that was never synced can read as zeros.
      if (isTorn || (isIntact && line.includes(0))) break
      throw new UsageError(
        `${path} line ${number} is no event in UTF-8 JSON Lines, so nothing was added: mend it, or choose another -o`,
      )
    }
    hash.update(line)
    bytes += line.length
    lacksNewline = line.at(-1) !== NEWLINE
    if (bytes === expected?.bytes) isIntact = hash.copy().digest('hex') === expected.sha256
  }
  return { ids, bytes, hash, lacksNewline, isIntact }
}
