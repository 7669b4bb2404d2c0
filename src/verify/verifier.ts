import type { NostrEvent } from '../protocol/event'

/** A signature checker for a pool's `verify` option. `workerVerifier` makes one. */
export interface Verifier {
  /**
   * A verdict for each event. It may give up, with false for the rest, once `isCancelled`. Events of a lookup are
   * `isUrgent`, and should not wait for a backlog.
   */
  verify(events: readonly NostrEvent[], isCancelled: () => boolean, isUrgent?: boolean): Promise<boolean[]>
  /** @internal Events are on their way. */
  expect?(): void
  /** Stops its threads. */
  close(): void
}

/** The caller's own check, one event at a time. */
export function customVerifier(check: (event: NostrEvent) => boolean | Promise<boolean>): Verifier {
  return { verify: async (events) => Promise.all(events.map((event) => check(event))), close() {} }
}
