import { lookup } from 'rx-eose/lookup'
import { vi } from 'vitest'
import { hex, record } from '../support/fixtures'
import { pass, setUp, T } from '../support/harness'

let serial = 0

/** An event for a pool that does not verify. Later ones have higher ids. */
export const made = (kind: number, author: number, created_at = T, tags: string[][] = []) => ({
  id: hex(1e9 + ++serial),
  pubkey: hex(author),
  created_at,
  kind,
  tags,
  content: '',
  sig: '0'.repeat(128),
})

export const profileOf = (author: number) => ({ kind: 0, pubkey: hex(author) })
export const reactionsTo = (card: number) => ({ kinds: [7], '#e': [hex(card)] })
export const reaction = (card: number, created_at = T) => made(7, 1, created_at, [['e', hex(card)]])

/** A lookup over relays in memory that send no NIP-67 hints, as most do not. */
export function finder(relayOptions, options = {}, poolOptions = {}) {
  const context = setUp(
    [relayOptions].flat().map((each) => ({ hints: false, ...each })),
    poolOptions,
  )
  return { ...context, find: lookup(context.pool, context.urls, options) }
}

/** Runs the virtual clock until `holds`. */
export async function until(holds: () => unknown, limitMs = 600_000) {
  const start = Date.now()
  await pass(0)
  while (!holds()) {
    if (Date.now() - start > limitMs) throw new Error(`still waiting after ${limitMs} ms`)
    if (vi.getTimerCount() > 0) await vi.advanceTimersToNextTimerAsync()
    else await pass(1000)
    await vi.dynamicImportSettled()
  }
}

/** Subscribes to all of them together, and gives the last answer of each, or its error. */
export async function answers(questions) {
  const views = questions.map(record)
  await until(() => views.every(({ isDone, error }) => isDone || error))
  return views.map(({ values, error }) => error ?? values.at(-1))
}

export const answer = async (question) => (await answers([question]))[0]
export const verdictsOf = (list) => list.map(({ verdict }) => verdict)
