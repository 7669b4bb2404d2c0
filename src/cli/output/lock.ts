import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { codeOf, UsageError, writing } from '../exit'

function isRunning(pid: number): boolean {
  // In a container, each run can get the id of the last.
  if (!(pid > 0) || pid === process.pid) return false
  try {
    process.kill(pid, 0)
    // A killed process keeps its id until its parent has waited for it.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch (error) {
    return codeOf(error) === 'EPERM'
  }
}

/** Keeps a second run, such as an overlapping cron job, off a checkpoint until this process ends. */
export function lock(checkpoint: string): void {
  const path = `${checkpoint}.lock`
  const take = (): void => writeFileSync(path, `${process.pid}\n`, { flag: 'wx' })
  writing(path, () => {
    try {
      take()
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error
      const pid = Number(readFileSync(path, 'utf8'))
      if (isRunning(pid))
        throw new UsageError(
          `process ${pid} is using ${checkpoint}: wait for it, or delete ${path} if it is no rx-eose`,
        )
      rmSync(path)
      take()
    }
  })
  process.once('exit', () => rmSync(path, { force: true }))
}
