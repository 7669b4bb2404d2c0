import type { RelayInfo } from './info'

/**
 * The one workaround that goes by NIP-11's `software`. All others go by what a relay does.
 * relayer says `finish` whenever a page is under the limit, also when its store capped the page.
 */
export function sendsFalseFinish(info: RelayInfo | null | undefined): boolean {
  return /fiatjaf\/relayer/i.test(info?.software ?? '')
}
