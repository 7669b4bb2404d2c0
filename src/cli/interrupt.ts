import { EXIT } from './exit'

/** The reason with which a signal aborts. */
export const INTERRUPTED = 'interrupted'

/** `npm run` and `npx` pass on a Ctrl-C that their child has already had from the terminal. */
const ECHO_MS = 300

/** Aborts on Ctrl-C or SIGTERM, so that the command can end with a true report. A second one ends it at once. */
export function onInterrupt(): AbortController {
  const abort = new AbortController()
  let firstAt: number | undefined
  const stop = (): void => {
    firstAt ??= performance.now()
    if (performance.now() - firstAt > ECHO_MS) process.exit(EXIT.incomplete)
    abort.abort(INTERRUPTED)
  }
  process.on('SIGINT', stop).on('SIGTERM', stop)
  return abort
}
