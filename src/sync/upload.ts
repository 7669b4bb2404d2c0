/** Sends events to a relay. */
import { from, fromEvent, lastValueFrom, map, mergeMap, of, takeUntil, takeWhile, toArray } from 'rxjs'
import { type PublishResult, publish } from '../index'
import type { Failure } from '../ledger/ledger'
import type { NostrEvent } from '../protocol/event'
import { readRefusal } from '../protocol/refusal'
import type { Reader } from './reader'

/** Unanswered events at a time. A relay that asks for less is given it by the queue. */
const WINDOW = 25

/** A failure that the next event would meet too, and only after as long a wait. */
export function obstacleIn({ state, reason }: PublishResult): Failure | undefined {
  if (state === 'accepted') return undefined
  if (state !== 'refused') return { reason: state, detail: reason }
  return ['rate', 'busy'].includes(readRefusal(reason)) ? { reason: 'refused', detail: reason } : undefined
}

/** Each event's answer, by id. Those that were not sent have none. */
export async function sendAll(reader: Reader, events: readonly NostrEvent[]): Promise<Map<string, PublishResult>> {
  const { relay, signal } = reader
  const send = (event: NostrEvent) =>
    of(relay).pipe(
      publish(event),
      map((result) => [event.id, result] as const),
    )
  const answers = from(signal.aborted ? [] : events).pipe(
    mergeMap(send, WINDOW),
    // Some relays store an event and send no OK, so silence does not stop the others.
    takeWhile(([, result]) => result.state === 'timeout' || !obstacleIn(result), true),
    takeUntil(fromEvent(signal, 'abort')),
    toArray(),
  )
  return new Map(await lastValueFrom(answers))
}
