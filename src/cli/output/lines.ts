/** Reads files of events in bounded memory, whatever they turn out to hold. */
import { closeSync, existsSync, openSync, readSync } from 'node:fs'
import { parseJson } from '../../protocol/messages'
import { MAX_FRAME_BYTES } from '../../relay/socket'

export const NEWLINE = 10
const CHUNK_BYTES = 2 ** 16
/** We write a control character as an escape, so one byte of a frame can take six. */
const ESCAPE_BYTES = 6
const MAX_LINE_BYTES = MAX_FRAME_BYTES * ESCAPE_BYTES
/** Whole events with no line end between them. Inside a string, the second quote would be escaped. */
const RUN_ON = /\}[\s,]*\{\s*"\w/

/** A file's bytes, in pieces. One that is not there has none. */
export function* chunksOf(path: string): Generator<Buffer> {
  if (!existsSync(path)) return
  const fd = openSync(path, 'r')
  try {
    for (let position = 0; ; ) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES)
      const length = readSync(fd, chunk, 0, CHUNK_BYTES, position)
      if (length === 0) return
      position += length
      yield chunk.subarray(0, length)
    }
  } finally {
    closeSync(fd)
  }
}

/** Each line with its line end, if it has one. An over-long line comes in pieces, of which the first is over-long. */
export function* linesOf(path: string): Generator<Buffer> {
  let parts: Buffer[] = []
  let length = 0
  for (const chunk of chunksOf(path)) {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length
      parts.push(chunk.subarray(start, end))
      length += end - start
      start = end
      if (chunk[end - 1] !== NEWLINE && length <= MAX_LINE_BYTES) continue
      yield Buffer.concat(parts)
      parts = []
      length = 0
    }
  }
  if (length > 0) yield Buffer.concat(parts)
}

/** Whether the line is longer than any event that a relay can have sent. Parsing it could use up the heap. */
export function isOverLong(line: Buffer): boolean {
  if (line.length > MAX_LINE_BYTES) return true
  let excess = line.length - MAX_FRAME_BYTES
  for (let at = 0; excess > 0 && at < line.length; at++) {
    if (line[at] === 0x5c && line[++at] === 0x75) excess -= ESCAPE_BYTES - 1
  }
  return excess > 0
}

/** The JSON on a line, or undefined. */
export function jsonOf(line: Buffer): unknown {
  return isOverLong(line) ? undefined : parseJson(line.toString().trim())
}

/** Whether the line is what a killed run leaves of an event. */
export function isTorn(line: Buffer): boolean {
  if (line.at(-1) === NEWLINE || isOverLong(line)) return false
  const text = line.toString().trim()
  return text.startsWith('{') && !RUN_ON.test(text) && parseJson(text) === undefined
}

/** The pieces, and then a line end if they lack one, so that more lines can follow. */
export function* ended(pieces: Iterable<Buffer>): Generator<Buffer> {
  let last: number | undefined = NEWLINE
  for (const piece of pieces) {
    yield piece
    last = piece.at(-1)
  }
  if (last !== NEWLINE) yield Buffer.of(NEWLINE)
}
