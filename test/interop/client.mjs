import assert from 'node:assert/strict'
import { lastValueFrom, toArray } from 'rxjs'
import { RelayPool } from '../../dist/index.js'

export const idsOf = (events) => events.map(({ id }) => id).sort()

/** Runs one query on a pool of its own. The options are the pool's, and `reconcile`. */
export async function read(url, filter, { reconcile = false, ...options } = {}) {
  const pool = new RelayPool(options)
  const query = pool.query([url], filter, { reconcile })
  const messages = await lastValueFrom(query.pipe(toArray())).finally(() => pool.close())
  const [status] = Object.values(messages.at(-1).report.relays)
  return { status, events: messages.flatMap(({ event }) => event ?? []) }
}

export function assertComplete({ status, events }, expected, evidence = 'exhausted') {
  assert.deepEqual(idsOf(events), idsOf(expected))
  assert.deepEqual([status.state, status.evidence], ['complete', evidence])
}
