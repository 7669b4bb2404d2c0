import { closeSync, fstatSync, openSync, writeSync } from 'node:fs'
import type { NostrEvent } from '../../index'
import { causeOf, codeOf, writing } from '../exit'
import { toJson } from '../views/text'

/** Where events go. */
export interface Sink {
  /** Events written so far. */
  readonly written: number
  /** Returns a promise if the reader has to catch up first. */
  write(event: NostrEvent): Promise<void> | undefined
  /** Resolves once all that was written has left this process. */
  close(): Promise<void>
}

/** Whether a write failed only because the reader has had enough, as `head` does. */
export function isReaderGone(error: unknown): boolean {
  return ['EPIPE', 'ECONNRESET'].includes(codeOf((error as Error | undefined)?.cause) ?? '')
}

/** An event as a line of JSON Lines. */
export function toLine(event: NostrEvent): string {
  return `${toJson(event)}\n`
}

/** A disk that is filling up takes part of a write without an error. */
export function writeFully(fd: number, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done)
}

function fdSink(fd: number, name: string, close: () => void): Sink {
  let written = 0
  return {
    get written() {
      return written
    },
    write(event) {
      writing(name, () => writeFully(fd, Buffer.from(toLine(event))))
      written++
      return undefined
    },
    close: async () => writing(name, close),
  }
}

/** Replaces the file, as `>` would. */
export function fileSink(path: string): Sink {
  const fd = writing(path, () => openSync(path, 'w'))
  return fdSink(fd, path, () => closeSync(fd))
}

/** Resolves once standard output has taken the text, and all that came before it. */
function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) => {
      const cause = process.stdout.errored ?? error
      if (cause) reject(new Error(`cannot write the output: ${causeOf(cause)}`, { cause }))
      else resolve()
    })
  })
}

/** Standard output. A pipe that is full holds the writer up, and with it the fetch. */
export function stdoutSink(): Sink {
  // Node's own stream for a file overlooks a write that was only partly taken.
  if (fstatSync(1).isFile()) return fdSink(1, 'the output', () => {})
  let written = 0
  let last = Promise.resolve()
  let failed: Promise<void> | undefined
  return {
    get written() {
      return written
    },
    write(event) {
      if (failed) return failed
      const taken = print(toLine(event))
      taken.then(
        () => written++,
        () => {
          failed ??= taken
        },
      )
      last = taken
      return process.stdout.writableNeedDrain ? taken : undefined
    },
    close: () => last.then(() => failed),
  }
}

/** Prints lines whose reader may stop early, which changes nothing about the command's result. */
export async function printAll(lines: readonly string[]): Promise<void> {
  const text = `${lines.join('\n')}\n`
  try {
    if (fstatSync(1).isFile()) writing('the output', () => writeFully(1, Buffer.from(text)))
    else await print(text)
  } catch (error) {
    if (!isReaderGone(error)) throw error
  }
}
