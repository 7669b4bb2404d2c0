import { matchFilter } from 'nostr-tools/filter'

// applesauce-relay exports only a client, but the reference negentropy code that it ships can respond as well.
const { Negentropy, NegentropyStorageVector } = await import(
  new URL('lib/negentropy.js', import.meta.resolve('applesauce-relay/negentropy'))
)

/**
 * A NIP-77 responder for these events that shares no code with rx-eose. `cap` cuts each set to its newest events in
 * silence. `exchanges` holds the replies to each NEG-OPEN and to the messages that followed it.
 */
export function negentropyPeer(events, { frameBytes = 0, cap = Infinity } = {}) {
  const newestFirst = events.toSorted((a, b) => b.created_at - a.created_at)
  const exchanges = []

  function open(filter) {
    const matches = newestFirst.filter((event) => matchFilter(filter, event))
    const set = new NegentropyStorageVector()
    for (const { created_at, id } of matches.slice(0, Math.min(cap, filter.limit ?? cap))) set.insert(created_at, id)
    set.seal()
    const replies = []
    exchanges.push(replies)
    return { responder: new Negentropy(set, frameBytes), replies }
  }

  /** Gives the handler of one connection's NIP-77 frames. */
  function accept(send) {
    const subscriptions = new Map()
    return async ([type, id, ...rest]) => {
      if (type === 'NEG-CLOSE') return subscriptions.delete(id)
      if (type === 'NEG-OPEN') subscriptions.set(id, open(rest[0]))
      const { responder, replies } = subscriptions.get(id)
      const [reply] = await responder.reconcile(rest.at(-1))
      replies.push(reply)
      send(['NEG-MSG', id, reply])
    }
  }

  return { accept, exchanges }
}
