import { defer, filter, type MonoTypeOperatorFunction } from 'rxjs'
import { Deletions } from '../protocol/deletions'
import type { NostrEvent } from '../protocol/event'
import { Versions } from '../protocol/versions'
import type { QueryMessage } from '../query/types'

/** Filters events, bare or in messages, by a test that is made anew for each subscription. Other messages pass. */
function filterEvents<Item extends QueryMessage | NostrEvent>(
  makeTest: () => (event: NostrEvent) => boolean,
): MonoTypeOperatorFunction<Item> {
  return (source) =>
    defer(() => {
      const test = makeTest()
      const passes = (item: QueryMessage | NostrEvent): boolean =>
        'type' in item ? item.type !== 'event' || test(item.event) : test(item)
      return source.pipe(filter<Item>(passes))
    })
}

/**
 * Drops a replaceable or addressable event once a later version of it has passed. After an `ordered` query, that
 * leaves only the latest. In any other order, each version that passes replaces the one before.
 */
export function latestVersions<Item extends QueryMessage | NostrEvent>(): MonoTypeOperatorFunction<Item> {
  return filterEvents(() => {
    const versions = new Versions()
    return (event) => {
      versions.note(event)
      return !versions.isSuperseded(event)
    }
  })
}

/**
 * Drops an event once its author's NIP-09 request to delete it has passed, so the query must ask for kind 5 too.
 * The requests themselves pass. A stream cannot take an event back: use an `ordered` query, or `timeline`.
 */
export function withoutDeleted<Item extends QueryMessage | NostrEvent>(): MonoTypeOperatorFunction<Item> {
  return filterEvents(() => {
    const deletions = new Deletions()
    return (event) => deletions.note(event) || !deletions.isDeleted(event)
  })
}
