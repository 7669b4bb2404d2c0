import { type OutboxOptions, type OutboxReport, outbox, type RelayPool, type Timeline, timeline } from 'rx-eose'
import { filter, map, type Observable, switchMap } from 'rxjs'
import { readLists } from './lists'

const NOTE = 1
const DELETION = 5

export interface FeedOptions extends OutboxOptions {
  /** The hex public key whose follows and mutes make the feed. */
  readonly reader: string
  /** Relays that hold the reader's lists and the authors' relay lists. */
  readonly indexUrls: readonly string[]
  readonly since: number
}

export interface Feed extends Timeline<OutboxReport> {
  readonly listsComplete: boolean
}

/** Follows, then each author's own write relays, then the mute list, then a sorted timeline. */
export function feed(pool: RelayPool, { reader, indexUrls, since, ...routing }: FeedOptions): Observable<Feed> {
  return readLists(pool, indexUrls, reader).pipe(
    switchMap(({ authors, isMuted, complete }) =>
      outbox(pool, routing)
        .query(indexUrls, { kinds: [NOTE, DELETION], authors, since })
        .pipe(
          // Statuses, the report and deletions must pass: the timeline needs them.
          filter((message) => message.type !== 'event' || message.event.kind !== NOTE || !isMuted(message.event)),
          timeline(),
          map((view) => ({ ...view, listsComplete: complete })),
        ),
    ),
  )
}
