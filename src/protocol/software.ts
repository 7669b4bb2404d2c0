import type { RelayInfo } from './info'

export interface Workarounds {
  /** Its `finish` counts as no hint. */
  readonly falseFinish?: boolean
}

/** Every workaround that goes by NIP-11's `software`. All others go by what a relay does. */
const KNOWN_SOFTWARE: readonly [RegExp, Workarounds][] = [
  // Says `finish` whenever a page is under the limit, also when its store capped the page.
  [/fiatjaf\/relayer/i, { falseFinish: true }],
]

export function workaroundsFor(info: RelayInfo | undefined): Workarounds {
  return KNOWN_SOFTWARE.find(([name]) => name.test(info?.software ?? ''))?.[1] ?? {}
}
