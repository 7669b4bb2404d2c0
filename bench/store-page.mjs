// Runs in Chromium. Both stores get the same events in the same batches, and each write is awaited until it commits.
import * as peer from 'nostr-idb'
import { indexedDbStore } from 'rx-eose/store'
import { hex, inBatches, note, RELAYS, timed, times } from './store-events.mjs'

const CONTENDERS = {
  async 'rx-eose'(name) {
    const store = indexedDbStore(name)
    await store.query({ limit: 1 })
    return {
      write: (events, relay) => store.write([{ relay, identity: '', events }], []),
      read: async (filter) => (await store.read({ filter, relay: RELAYS[0] })).events,
      close: () => store.close(),
    }
  },
  async 'nostr-idb'(name) {
    const db = await peer.openDB(name)
    return {
      async write(events) {
        await peer.addEvents(db, events)
        // It does not wait for its own commit. A later transaction does.
        await db.get('events', '')
      },
      read: (filter) => peer.getEventsForFilter(db, filter),
      close: () => db.close(),
    }
  },
}

globalThis.measure = async (contender, count) => {
  const name = `bench-${contender}`
  const store = await CONTENDERS[contender](name)
  const batches = inBatches(
    times(count, (index) => note(index)),
    500,
  )
  const results = {}
  for (const [task, relay] of [
    ['write', RELAYS[0]],
    ['write again, from another relay', RELAYS[1]],
  ]) {
    results[task] = {
      ms: await timed(async () => {
        for (const batch of batches) await store.write(batch, relay)
      }),
    }
  }
  for (const [task, filter] of Object.entries({
    'read all of 500 authors': { kinds: [1], authors: times(500, hex) },
    'read all of 25 authors': { kinds: [1], authors: times(25, hex) },
    'read all of one author': { authors: [hex(7)] },
    'read all of a tag': { '#t': ['topic3'] },
    'read the newest 20 of 500 authors': { kinds: [1], authors: times(500, hex), limit: 20 },
    'read the newest 20 of a tag': { '#t': ['topic3'], limit: 20 },
    'read 100 ids': { ids: times(100, (index) => hex(index * 7)) },
  })) {
    let found
    const ms = await timed(async () => {
      found = await store.read(filter)
    })
    results[task] = { ms, found: found.map(({ id }) => id).join() }
  }
  store.close()
  await peer.deleteDB(name)
  return results
}
