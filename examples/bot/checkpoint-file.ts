import { readFile, rename, writeFile } from 'node:fs/promises'
import type { Checkpoint } from 'rx-eose'

/** Undefined on the first run. Any other failure is thrown, since starting afresh would hide it. */
export async function loadCheckpoint(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, 'utf8')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw error
  }
}

/** A rename is atomic, so a crash leaves the old checkpoint or the new one, never half of either. */
export async function saveCheckpoint(path: string, checkpoint: Checkpoint): Promise<void> {
  await writeFile(`${path}.tmp`, JSON.stringify(checkpoint), { flush: true })
  await rename(`${path}.tmp`, path)
}
