/** Steps on files that a crash cannot leave half done. */
import {
  accessSync,
  chownSync,
  closeSync,
  constants,
  fchmodSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  openSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeSync,
} from 'node:fs'
import { basename, dirname, isAbsolute, join, sep } from 'node:path'
import { writing } from '../exit'

/** Whether the path is, or will be, a file in a folder. A device, a pipe or a deleted file can only be written to. */
export function isPlain(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false })
  return !stats || (stats.isFile() && stats.nlink > 0)
}

/** The stream that the path is another name for, as `/dev/stdout` is. What is behind it is the shell's business. */
export function standardStream(path: string): 1 | 2 | undefined {
  const named = statSync(path, { throwIfNoEntry: false, bigint: true })
  return ([1, 2] as const).find((fd) => {
    const { dev, ino } = fstatSync(fd, { bigint: true })
    return ino > 0 && dev === named?.dev && ino === named.ino
  })
}

/** Where a plain file is or will be, past all symbolic links. */
export function realPath(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync.native(path)
  const folder = realpathSync.native(dirname(path))
  if (!lstatSync(path, { throwIfNoEntry: false })) return join(folder, basename(path))
  const target = readlinkSync(path)
  return realPath(isAbsolute(target) ? target : folder + sep + target)
}

/** The name of one of our own files beside the user's. The prefix keeps it apart from a `.old` or `.lock` of theirs. */
export function beside(path: string, role: 'old' | 'altered' | 'lock' | 'tmp'): string {
  return `${realPath(path)}.rx-${role}`
}

/** Whether files can be made beside this one. */
export function hasRoomBeside(path: string): boolean {
  try {
    accessSync(dirname(realPath(path)), constants.W_OK)
    return true
  } catch {
    return false
  }
}

/** A disk that is filling up takes part of a write without an error. */
export function writeFully(fd: number, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done)
}

function syncFolder(path: string): void {
  // Windows cannot open a folder, and some file systems cannot sync one.
  try {
    const fd = openSync(path, 'r')
    try {
      fsyncSync(fd)
    } finally {
      closeSync(fd)
    }
  } catch {}
}

/**
 * Replaces a file in one step, so that a crash leaves either the old content or the new. It gets the mode and the
 * owner of `model`, which is the file itself unless another is named.
 */
export function replaceFile(path: string, content: Iterable<Uint8Array>, model = path): void {
  writing(path, () => {
    const target = realPath(path)
    const draft = join(dirname(target), basename(beside(model, 'tmp')))
    const like: Stats | undefined = statSync(model, { throwIfNoEntry: false })
    // A rename would get past a file that was made read-only.
    if (like) accessSync(model, constants.W_OK)
    rmSync(draft, { force: true })
    const fd = openSync(draft, 'wx', like?.mode)
    try {
      if (like && process.getuid?.() === 0) chownSync(draft, like.uid, like.gid)
      if (like && fstatSync(fd).mode !== like.mode) fchmodSync(fd, like.mode)
      for (const bytes of content) writeFully(fd, bytes)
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
