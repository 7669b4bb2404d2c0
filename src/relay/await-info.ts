import type { Connection } from './connection'
import { within } from './time'

const BRIEF_MS = 2000

/** Brief waits share one deadline, so a document that never comes holds up one page and not each. */
const briefWaits = new WeakMap<Promise<unknown>, Promise<unknown>>()

/** Resolves once NIP-11 has come or failed, or has been given a short while. For where going on without it is safe. */
export function awaitInfoBriefly(connection: Connection): Promise<unknown> {
  const loading = connection.loadInfo()
  const brief = briefWaits.get(loading) ?? within(Math.min(connection.settings.timeoutMs / 2, BRIEF_MS), loading)
  briefWaits.set(loading, brief)
  return brief
}
