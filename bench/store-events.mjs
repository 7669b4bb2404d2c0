// Events for the store's benchmarks, in Node and in a browser. A store checks neither ids nor signatures.
export const NEWEST = 1_700_000_000
export const RELAYS = ['wss://one.example/', 'wss://two.example/', 'wss://three.example/']

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index))
export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1]

function scramble(number) {
  const mixed = Math.imul(number ^ (number >>> 16), 0x45d9f3b)
  return (Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) ^ (mixed >>> 13)) >>> 0
}

/** 64 hex digits that sort in no order of their numbers, as real ids and keys do. */
export const hex = (number) =>
  scramble(number).toString(16).padStart(8, '0').repeat(7) + number.toString(16).padStart(8, '0')

/** About 550 bytes of JSON, with two tags. */
export function note(index, author = scramble(index) % 500, topic = `topic${index % 50}`) {
  return {
    id: hex(index),
    pubkey: hex(author),
    created_at: NEWEST - index * 10,
    kind: 1,
    tags: [
      ['p', hex(index % 997)],
      ['t', topic],
    ],
    content: `Note ${index}. ${'Some words of an ordinary length. '.repeat(3)}`,
    sig: hex(index).repeat(2),
  }
}

export async function timed(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export function inBatches(events, size) {
  return times(Math.ceil(events.length / size), (index) => events.slice(index * size, (index + 1) * size))
}

/** Reads as a query does, and throws unless it finds as many as expected. */
export async function readInPages(store, filter, relay, expected) {
  let [count, after] = [0, undefined]
  do {
    const { events } = await store.read({ filter: { ...filter, limit: 2000 }, relay, after })
    count += events.length
    after = events[1999]
  } while (after)
  if (count !== expected) throw new Error(`read ${count} of ${expected}`)
}
