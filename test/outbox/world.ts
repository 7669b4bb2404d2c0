import { outbox, RelayPool } from 'rx-eose'
import { inMemory, TestRelay, testAuthor, unsignedEvents } from 'rx-eose/testing'
import { onTestFinished } from 'vitest'
import { T, watch } from '../support/harness'

export const INDEX = 'wss://index.example.com/'
export const at = (number) => `wss://r${number}.example.com/`
export const keys = Array.from({ length: 13 }, (_, author) => testAuthor(author).pubkey)
export const notes = (author) => unsignedEvents(60, { author, step: 7, newest: T - author })
export const list = (author, tags, newest = T) =>
  unsignedEvents(1, { kind: 10_002, author, newest, tags: tags.map((tag) => ['r', ...[tag].flat()]) })[0]

/** The injected WebSocket and fetch reach only these relays, and note every URL that they are given. */
export function world(lists, others, poolOptions = {}) {
  const relays = [
    new TestRelay({ url: INDEX, events: lists }),
    ...others.map((options) => new TestRelay({ cap: 25, latencyMs: 10, ...options })),
  ]
  const network = inMemory(relays)
  const dialled = new Set()
  const sockets = { open: 0, peak: 0 }
  class WebSocket extends network.WebSocket {
    constructor(url) {
      super(url)
      dialled.add(url)
      sockets.peak = Math.max(sockets.peak, ++sockets.open)
    }
    close() {
      sockets.open--
      super.close()
    }
  }
  const fetch = (url, init) => {
    dialled.add(url.replace('http', 'ws'))
    return network.fetch(url, init)
  }
  const pool = new RelayPool({ verify: false, WebSocket, fetch, ...poolOptions })
  onTestFinished(() => pool.close())
  const read = (authors, settings = {}, options = {}, index = [INDEX]) =>
    watch(outbox(pool, settings).query(index, { kinds: [1], authors: keys.slice(0, authors) }, options))
  const ask = (filters, settings = {}, options = {}, index = [INDEX]) =>
    watch(outbox(pool, settings).query(index, filters, options))
  return { read, ask, relays, dialled, sockets, pool }
}

export const by = (...authors) => ({ kinds: [1], authors: authors.map((author) => keys[author]) })
