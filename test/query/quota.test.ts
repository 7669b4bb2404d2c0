import { expect, test } from 'vitest'
import { Quota } from '../../src/query/delivery/quota'
import { notes } from '../support/fixtures'
import { idsOf, T } from '../support/harness'

const events = notes(10)

test('holds an event until no span can bring a newer one, and stops at the limit', () => {
  const quota = new Quota(4, false)
  quota.offer(events.slice(5))
  expect(quota.release(Infinity)).toEqual([])
  quota.offer(events.slice(0, 6))
  expect(quota.release(T - 2)).toEqual(events.slice(0, 2))
  expect(quota.release(-1)).toEqual(events.slice(2, 4))
  expect(quota).toMatchObject({ isFull: true, cutoff: T - 3, shortfall: -6 })
})

test('a repeat takes no place, even after its release', () => {
  const quota = new Quota(3, false)
  quota.offer([events[0], events[0]])
  quota.release(-1)
  quota.offer([events[0]])
  expect(quota.shortfall).toBe(2)
})

test('needs a span only if it can displace a held event', () => {
  const quota = new Quota(3, false)
  expect(quota.floor).toBe(0)
  quota.offer(events)
  expect(quota.floor).toBe(T - 2)
})

test('the lowest ids win within a second', () => {
  const tied = notes(10, { step: 0 })
  const quota = new Quota(3, false)
  quota.offer(tied)
  expect(idsOf(quota.release(-1))).toEqual(idsOf(tied).sort().slice(0, 3))
})

test('ranked results keep their order', () => {
  const quota = new Quota(2, true)
  quota.offer([events[5], events[0], events[9]])
  expect(quota.release(-1)).toEqual([events[5], events[0]])
})
