import fc from 'fast-check'
import { testAuthor, unsignedEvents } from 'rx-eose/testing'
import { expect, test } from 'vitest'
import { matcher } from '../../src/protocol/filter'
import { DEPLOYED } from '../support/deployed'
import { T, useVirtualTime } from '../support/harness'
import { run, sent, sorted } from './support'

useVirtualTime()

const scale = Number(process.env.PROPERTY_SCALE ?? 1)
const capped = (cap, more = {}) => ({ negentropy: 'capped', hints: false, cap, ...more })
const MODELS = [
  ...Object.values(DEPLOYED),
  capped(25),
  capped(60),
  capped(60, { exclusiveBounds: 'both' }),
  { negentropy: { error: 'blocked: too many results' } },
]
const authors = [testAuthor(0).pubkey, testAuthor(1).pubkey]
const FILTERS = [
  {},
  { authors, kinds: [1, 7] },
  { kinds: [7] },
  { authors: [authors[0]], kinds: [1], since: T - 900, until: T - 30 },
]
const HISTORIES = [1, 3, 12].map((perSecond) =>
  unsignedEvents(240, { perSecond, step: 15, author: (index) => index % 3, kind: (index) => (index % 4 ? 1 : 7) }),
)

/** A stretch of a history, less every nth event. */
const part = fc.tuple(
  fc.constantFrom(0, 0, 25, 100),
  fc.constantFrom(240, 240, 60, 130, 0),
  fc.constantFrom(1000, 50, 7, 2),
)
const take = (events, [from, to, nth]) => events.slice(from, to).filter((_, index) => index % nth !== nth - 1)

test(
  'complete means that both sides hold every match, and nothing is sent that was there',
  async () => {
    let completed = 0
    const runs = 60 * scale
    await fc.assert(
      fc.asyncProperty(
        fc.constantFrom(...MODELS),
        fc.constantFrom(...HISTORIES),
        fc.constantFrom(...FILTERS),
        part,
        part,
        async (model, events, filter, ...parts) => {
          const [theirs, ours] = parts.map((each) => take(events, each))
          const { status, store, relay, pool } = await run(
            { ...model, events: theirs },
            ours,
            { direction: 'both' },
            filter,
          )
          pool.close()
          const matches = matcher(filter)
          const union = events.filter((event) => matches(event) && (theirs.includes(event) || ours.includes(event)))

          expect(
            sent(relay, 'EVENT').filter(([, event]) => !matches(event) || theirs.some(({ id }) => id === event.id)),
          ).toEqual([])
          if (status.state !== 'complete') return
          completed++
          expect(sorted(await store.query(filter))).toEqual(sorted(union))
          expect(sorted(relay.events.filter(matches))).toEqual(sorted(union))
        },
      ),
      { numRuns: runs, seed: scale > 1 ? undefined : 77, endOnFailure: true },
    )
    expect(completed).toBeGreaterThan(runs * 0.8)
  },
  30_000 * scale,
)
