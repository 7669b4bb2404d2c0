/** On real timers, since it is the order of Node's event loop that is at stake. */
import { eventStore, memoryStore } from 'rx-eose/store'
import { lastValueFrom } from 'rxjs'
import { expect, onTestFinished, test } from 'vitest'
import { notes } from '../support/fixtures'
import { setUp } from '../support/harness'

test('sockets get a turn between the pages of a store that blocks', async () => {
  const events = notes(1500, { content: 'x'.repeat(20_000) })
  const { pool, urls } = setUp([{ events }, { events }], { verify: () => true })
  const inner = memoryStore()
  await lastValueFrom(pool.query(urls, { kinds: [1] }, { store: inner }))

  let turn = 0
  let ticking = setImmediate(function tick() {
    turn++
    ticking = setImmediate(tick)
  })
  onTestFinished(() => clearImmediate(ticking))
  const turns = []
  const read = (selection) => {
    if (selection.after && selection.relay === urls[0]) turns.push(turn)
    // Long enough for the other relay's timer to fall due, as a page from SQLite is.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3)
    return inner.read(selection)
  }
  await lastValueFrom(pool.query(urls, { kinds: [1] }, { store: eventStore({ ...inner, read }) }))

  expect(turns.length).toBeGreaterThan(5)
  expect(turns).toEqual([...new Set(turns)])
})
