/** The workarounds that go by NIP-11's `software`. All others go by what a relay does. */
import type { RelayInfo } from './info'

const isSoftware =
  (name: RegExp) =>
  (info: RelayInfo | null | undefined): boolean =>
    name.test(info?.software ?? '')

/** relayer says `finish` whenever a page is under the limit, also when its store capped the page. */
export const sendsFalseFinish = isSoftware(/fiatjaf\/relayer/i)

/** chorus ends every `ids` query that it has answered with a CLOSED that has no reason. */
export const closesIdsQueries = isSoftware(/\bchorus\b/i)
