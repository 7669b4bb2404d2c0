import fc from 'fast-check'
import { vi } from 'vitest'
import { NOW, T } from '../support/harness'

/** `npm run test:long` raises the number of runs and takes a new seed, which a failure prints. */
const scale = Number(process.env.PROPERTY_SCALE ?? 1)
export const runs = (numRuns: number) => ({ numRuns: numRuns * scale, ...(scale === 1 && { seed: 67 }) })
export const PROPERTY_TIMEOUT_MS = 60_000 * scale

/** Runs a property: its arbitraries and then its body. `endOnFailure` is for those that take too long to shrink. */
export function check(howOften: number | { numRuns: number; endOnFailure: true }, ...property) {
  const options = typeof howOften === 'number' ? { numRuns: howOften } : howOften
  return fc.assert(
    fc.asyncProperty(...property).afterEach(() => vi.clearAllTimers()),
    { ...options, ...runs(options.numRuns) },
  )
}

const hex = (number: number) => number.toString(16).padStart(64, '0')
export const idOf = (serial: number) => hex(Math.imul(serial, 0x9e3779b1) >>> 0)
export const AUTHORS = [1, 2, 3, 4].map(hex)

/** Runs of seconds, some of them crowded, with random steps between them. Ids are unrelated to time. */
export const histories = (maxPerSecond: number) =>
  fc
    .array(
      fc.record({
        seconds: fc.integer({ min: 1, max: 40 }),
        step: fc.constantFrom(1, 1, 2, 60, 100_000),
        perSecond: fc.oneof(
          { weight: 4, arbitrary: fc.integer({ min: 1, max: 3 }) },
          { weight: 1, arbitrary: fc.integer({ min: 1, max: maxPerSecond }) },
        ),
        authors: fc.integer({ min: 1, max: 4 }),
      }),
      { maxLength: 8 },
    )
    .map((stretches) => {
      const events = []
      let time = T
      for (const { seconds, step, perSecond, authors } of stretches) {
        for (let second = 0; second < (perSecond > 3 ? 1 + (seconds % 2) : seconds); second++) {
          time -= step
          for (let count = 0; count < perSecond; count++) {
            const serial = events.length + 1
            const tags = [['t', 'abc'[serial % 3]], ...(serial % 5 === 0 ? [['t', 'd']] : [])]
            const kind = serial % 7 === 0 ? 7 : 1
            events.push({
              id: idOf(serial),
              pubkey: AUTHORS[serial % authors],
              created_at: time,
              kind,
              tags,
              content: '',
              sig: hex(0).repeat(2),
            })
          }
        }
      }
      return events
    })

/** Ids as `histories` makes them, in no order of time. Some are in no history. */
const idLists = fc
  .uniqueArray(fc.integer({ min: 1, max: 160 }), { minLength: 1, maxLength: 150, size: 'max' })
  .map((serials) => serials.map(idOf))

const seconds = fc.oneof(fc.integer({ min: T - 80, max: T }), fc.integer({ min: T - 3000, max: NOW }))

export const filters = fc
  .record(
    {
      authors: fc.subarray(AUTHORS, { minLength: 1 }),
      kinds: fc.subarray([1, 7], { minLength: 1 }),
      '#t': fc.subarray(['a', 'b', 'c', 'd'], { minLength: 2 }),
      since: seconds,
      until: seconds,
    },
    { requiredKeys: [], noNullPrototype: true },
  )
  .map(({ since, until, ...lists }) =>
    since > until
      ? { ...lists, since: until, until: since }
      : { ...lists, ...(since && { since }), ...(until && { until }) },
  )
  .chain((filter) => fc.constantFrom(filter, { kinds: [1] }, {}))
  .chain((filter) =>
    fc.oneof(
      { weight: 3, arbitrary: fc.constant(filter) },
      idLists.map((ids) => ({ ...filter, ids })),
    ),
  )

export const filterLists = fc.array(filters, { minLength: 1, maxLength: 2 })

/** Relays within the promise: odd, but never lying. */
export const honestRelays = fc.record(
  {
    cap: fc.integer({ min: 20, max: 45 }),
    hints: fc.constantFrom(true, false, false, 'finish-only', 'more-only'),
    maxTies: fc.constantFrom(0, 0, 15),
    tieOrder: fc.constantFrom('lowest-id', 'highest-id', 'varying'),
    order: fc.constantFrom('descending', 'descending', 'ascending'),
    exclusiveBounds: fc.constantFrom(undefined, undefined, undefined, 'since', 'until', 'both'),
    negentropy: fc.constantFrom('notice', 'notice', 'silent', 'answers', 'capped'),
    idsInListOrder: fc.boolean(),
    idsOverrideFilter: fc.constantFrom(false, false, true),
    latencyMs: fc.constantFrom(0, 5, 40),
    // A client that loops then fails the bound on REQs, and does not hang the run.
    onReq: fc.constant(({ number }) => (number > 2000 ? { do: 'silence' } : undefined)),
  },
  { noNullPrototype: true },
)

const afterEvents = fc.integer({ min: 0, max: 30 })
const actions = fc.oneof(
  fc.record({ do: fc.constantFrom('cut', 'disconnect', 'stall', 'garbage'), afterEvents }),
  fc.record({
    do: fc.constant('closed'),
    reason: fc.constantFrom('error: oops', 'rate-limited: wait', 'blocked: no', ''),
    afterEvents,
  }),
  fc.record({ do: fc.constant('eose-then-closed'), reason: fc.constant('blocked: no') }),
  fc.record({
    do: fc.constantFrom('notice', 'notice-then-empty-eose'),
    text: fc.constantFrom('database is locked', 'error: oops', 'rate limited', 'too many subscriptions'),
  }),
  fc.record({ do: fc.constant('notice-then-page'), text: fc.constant('Welcome!') }),
  fc.record({ do: fc.constant('delay'), ms: fc.integer({ min: 1, max: 3000 }) }),
  fc.constant({ do: 'silence' }),
)

export const faults = fc.array(
  fc
    .tuple(actions, fc.integer({ min: 1, max: 12 }), fc.integer({ min: 0, max: 5 }))
    .map(([action, number, lasting]) => ({ ...action, on: lasting === 0 ? { from: number } : number })),
  { maxLength: 4 },
)

/** Fewer than a request has tries. Each strikes one early REQ, and none is a refusal for good. */
export const passingFaults = fc.array(
  fc
    .tuple(
      actions.filter(({ reason }) => reason !== 'blocked: no'),
      fc.constantFrom(1, 1, 2, 3, 5),
    )
    .map(([action, on]) => ({ ...action, on })),
  { minLength: 1, maxLength: 3 },
)

/** The model's own matcher, so that it shares no code with the client. */
export function matches(filter, event) {
  const has = (name) =>
    filter[`#${name}`]?.some((value) => event.tags.some((tag) => tag[0] === name && tag[1] === value)) ?? true
  return (
    event.created_at >= (filter.since ?? 0) &&
    event.created_at <= (filter.until ?? Infinity) &&
    (filter.ids?.includes(event.id) ?? true) &&
    (filter.authors?.includes(event.pubkey) ?? true) &&
    (filter.kinds?.includes(event.kind) ?? true) &&
    has('t') &&
    has('p')
  )
}

export const matching = (events, wanted) =>
  events.filter((event) => [wanted].flat().some((filter) => matches(filter, event)))
export const inOrder = (events) => events.toSorted((a, b) => b.created_at - a.created_at || a.id.localeCompare(b.id))
