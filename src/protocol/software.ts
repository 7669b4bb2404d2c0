/** The workarounds that go by NIP-11's `software`. All others go by what a relay does. */
import { type Filter, tagsOf } from './filter'
import type { RelayInfo } from './info'

const isSoftware =
  (name: RegExp) =>
  (info: RelayInfo | null | undefined): boolean =>
    name.test(info?.software ?? '')

const isChorus = isSoftware(/\bchorus\b/i)
const isNostream = isSoftware(/\bnostream\b/i)

/** relayer says `finish` whenever a page is under the limit, also when its store capped the page. */
export const sendsFalseFinish = isSoftware(/fiatjaf\/relayer/i)

/** chorus ends every `ids` query that it has answered with a CLOSED that has no reason. */
export const closesIdsQueries = isChorus

/** Whether some software answers these lists wrongly, so that a page proves nothing until NIP-11 has named it. */
export function dependsOnSoftware(lists: Filter): boolean {
  return tagsOf(lists).flatMap(([, values]) => values).length > 1
}

/** chorus looks up only the first value of each tag list. One list of a single value is enough for it. */
export function piecesFor(info: RelayInfo | null | undefined, lists: Filter): Filter[] {
  const [field, values] = tagsOf(lists).sort((a, b) => a[1].length - b[1].length)[0] ?? []
  return field && values && !lists.ids && isChorus(info)
    ? values.map((value) => ({ ...lists, [field]: [value] }))
    : [lists]
}

/** nostream finds nothing for two tag names. It is asked for one: that with long values, which are ids and keys. */
export function tagsToOmit(info: RelayInfo | null | undefined, lists: Filter): string[] {
  const tags = isNostream(info) ? tagsOf(lists) : []
  return tags
    .sort((a, b) => `${b[1][0]}`.length - `${a[1][0]}`.length)
    .slice(1)
    .map(([field]) => field)
}
