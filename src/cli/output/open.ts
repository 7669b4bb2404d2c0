import { writing } from '../exit'
import { isPlain, standardStream } from './files'
import { lock } from './lock'
import { Replacement } from './replacement'
import { deviceSink, type Sink, stdoutSink } from './sink'

/** Locks those of a run's files that another run could spoil. Nothing is written before all are held. */
export function lockAll(paths: readonly (string | undefined)[]): void {
  for (const path of paths) {
    if (path !== undefined && writing(path, () => isPlain(path) && !standardStream(path))) lock(path)
  }
}

/** Where the events of a run with no checkpoint go. */
export function openSink(path: string | undefined): Sink {
  const fd = path === undefined ? 1 : standardStream(path)
  if (path === undefined || fd === 1) return stdoutSink()
  return isPlain(path) && !fd ? new Replacement(path) : deviceSink(path)
}
