import { memoryStore } from 'rx-eose/store'
import { storeConformance } from 'rx-eose/testing'
import { expect, test } from 'vitest'

const onSelection = (change) => (store) => ({ read: (selection) => store.read({ ...selection, ...change(selection) }) })
const onReceipt = (change) => (store) => ({
  write: (receipts, updates) =>
    store.write(
      receipts.map((receipt) => ({ ...receipt, ...change(receipt) })),
      updates,
    ),
})
const onEvent = (change) =>
  onReceipt(({ events }) => ({ events: events.map((event) => ({ ...event, ...change(event) })) }))
const without = (name: string) => onEvent(({ tags }) => ({ tags: tags.filter((tag) => tag[0] !== name) }))

/** What is wrong, the fixed check that must find it, and whether the random comparison must find it too. */
const FAULTS = [
  ['ignores the relay', 'for each relay', true, onSelection(() => ({ relay: undefined }))],
  ['forgets who read', 'signed in', true, onReceipt(() => ({ identity: '' }))],
  ['pages by the second', 'crowded', true, onSelection(({ after }) => ({ after: after && { ...after, id: 'z' } }))],
  ['has a default limit', 'crowded', false, onSelection(({ filter }) => ({ filter: { limit: 1000, ...filter } }))],
  [
    'ignores long tag names',
    'any text',
    true,
    onSelection(({ filter }) => ({ filter: { ...filter, '#title': undefined } })),
  ],
  [
    'ignores until: 0',
    'any date',
    false,
    onSelection(({ filter }) => ({ filter: { ...filter, until: filter.until || undefined } })),
  ],
  ['cuts text at NUL', 'any text', false, onEvent(({ content }) => ({ content: content.split('\0')[0] }))],
  ['mends lone surrogates', 'any text', false, onEvent(({ content }) => ({ content: content.toWellFormed() }))],
  ['has 32-bit dates', 'any date', false, onEvent(({ created_at }) => ({ created_at: created_at >>> 0 }))],
  ['ignores deletion by address', 'deletes', true, without('a')],
  ['ignores expiry', 'expired', true, without('expiration')],
  [
    'keeps no tombstones',
    'latest version',
    true,
    (store) => ({ positions: async (selection) => (await store.positions(selection)).filter(({ isGone }) => !isGone) }),
  ],
  [
    'forgets deletions when it evicts',
    'brings nothing back',
    true,
    (store) => ({
      async evict(before) {
        const events = await store.query({ since: before })
        Object.assign(store, memoryStore())
        await store.write([{ identity: '', events }], [])
      },
    }),
  ],
  ['evicts a second too much', 'evicts by age', true, (store) => ({ evict: (before) => store.evict(before + 1) })],
  [
    'does not clip its claims',
    'evicts by age',
    true,
    (store) => {
      const apart = memoryStore()
      return {
        write: (receipts, updates) => apart.write([], updates).then(() => store.write(receipts, [])),
        claims: async (key) => ({ ...(await store.claims(key)), claims: (await apart.claims(key)).claims }),
      }
    },
  ],
  [
    'writes events and claims apart',
    'update throws',
    false,
    (store) => ({ write: (receipts, updates) => store.write(receipts, []).then(() => store.write([], updates)) }),
  ],
  [
    'reads claims outside the transaction',
    'overlap',
    false,
    (store) => ({
      async write(receipts, updates) {
        const early = await Promise.all(updates.map(({ key }) => store.claims(key)))
        const stale = ({ key, update }, index) => ({
          key,
          update: (_, evictions) => update(early[index].claims, evictions),
        })
        await store.write(receipts, updates.map(stale))
      },
    }),
  ],
  [
    'sorts the lists that it is given',
    'changes no object',
    false,
    onSelection(({ filter }) => ({ filter: { ...filter, '#t': filter['#t']?.sort() } })),
  ],
]

test.each(FAULTS)('the suite fails a store that %s', async (_, name, isFoundAtRandom, plant) => {
  const passes = async (part: string) => {
    const checks = storeConformance().filter((check) => check.name.includes(part))
    for (const { run } of checks) {
      const inner = memoryStore()
      const forwards = Object.keys(inner).map((method) => [method, (...input) => inner[method](...input)])
      await run({ ...Object.fromEntries(forwards), ...plant(inner) })
    }
  }

  await expect(passes(name)).rejects.toThrow(/: expected .*, got |read only/s)
  if (isFoundAtRandom) await expect(passes('seed')).rejects.toThrow(/^seed \d, step/)
})
