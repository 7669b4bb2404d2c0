import { memoryStore } from 'rx-eose/store'
import { sync } from 'rx-eose/sync'
import { idsOf, setUp as setUpPool, watch } from '../support/harness'

/** The events are unsigned, and a store takes only those that have been checked. */
export const setUp = (relayOptions, poolOptions = {}) => setUpPool(relayOptions, { verify: () => true, ...poolOptions })

export const sorted = (events) => idsOf(events).sort()
export const sent = (relay, verb: string) => relay.received.filter(([name]) => name === verb)
/** The ids that the relay was asked for by name. */
export const askedIds = (relay) => relay.requests.flat().flatMap(({ ids = [] }) => ids)

export async function storeWith(events, identity = '', store = memoryStore()) {
  await store.write([{ identity, events }], [])
  return store
}

/** Runs one sync to its end. `held` is a store, or the events that a new one starts with. */
export async function run(relayOptions, held, options = {}, filters: unknown = {}, poolOptions = {}) {
  const context = setUp(relayOptions, poolOptions)
  const store = Array.isArray(held) ? await storeWith(held) : held
  const again = async (changes = {}) => {
    const seen = await watch(
      context.pool.relays(context.urls).pipe(sync(store, filters, { ...options, ...changes })),
    ).until()
    return Object.assign(seen, context, { store, again })
  }
  return again()
}
