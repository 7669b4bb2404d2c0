import type { StartHelpers } from './scheduler'
import { startThreads } from './threads'

/** Set by the build. The browser build leaves out Node's worker threads. */
declare const FOR_BROWSERS: boolean

export function platformHelpers(): StartHelpers | undefined {
  return FOR_BROWSERS || typeof process === 'undefined' ? undefined : async () => startThreads()
}
