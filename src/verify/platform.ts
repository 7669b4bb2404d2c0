import type { StartHelpers } from './scheduler'

/** Set by the build. The browser build leaves out the worker threads' script. */
declare const FOR_BROWSERS: boolean

export function platformHelpers(): StartHelpers | undefined {
  return FOR_BROWSERS || typeof process === 'undefined'
    ? undefined
    : async () => (await import('./threads')).startThreads()
}
