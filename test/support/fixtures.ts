import { type HistoryOptions, unsignedEvents } from 'rx-eose/testing'
import { expect, vi } from 'vitest'
import { pass } from './harness'

const histories = new Map<string, ReturnType<typeof unsignedEvents>>()

/** An unsigned history, newest first. Hashing is the slow part of these tests, so equal ones are shared. */
export function notes(count: number, options: HistoryOptions = {}) {
  if (Object.values(options).some((value) => typeof value === 'function')) return unsignedEvents(count, options)
  const key = JSON.stringify([count, options])
  if (!histories.has(key)) histories.set(key, unsignedEvents(count, options))
  return histories.get(key)
}

/** Has the form of an id or a public key. */
export const hex = (number: number) => number.toString(16).padStart(64, '0')
export const range = (length: number) => Array.from({ length }, (_, index) => index)
export const hexes = (length: number) => range(length).map(hex)

/** Spreads a history over made-up authors. Deriving thousands of real keys would take seconds. */
export const byAuthors = (events, authorOf: (index: number) => number) =>
  events.map((event, index) => ({ ...event, pubkey: hex(authorOf(index)) }))

/** Counts the events that a relay sends, if its `onReq` is given to the relay. */
export function sentCounter() {
  const counter = {
    sent: 0,
    onReq({ events }) {
      counter.sent += events.length
    },
  }
  return counter
}

export const limitsAsked = (relay) => relay.requests.map(([{ limit }]) => limit)

/** Subscribes to any observable, and keeps what it does. */
export function record(source) {
  const seen = { values: [], error: undefined, isDone: false, stop: () => subscription.unsubscribe() }
  const subscription = source.subscribe({
    next: (value) => seen.values.push(value),
    error: (error) => {
      seen.error = error
    },
    complete: () => {
      seen.isDone = true
    },
  })
  return seen
}

/** Subscriptions end at once. Sockets and timers end once the default idle time has passed. */
export async function expectReleased(...relays) {
  await pass(0)
  expect(relays.map(({ subscriptions }) => subscriptions)).toEqual(relays.map(() => 0))
  await pass(3000)
  expect(relays.map(({ sockets }) => sockets)).toEqual(relays.map(() => 0))
  expect(vi.getTimerCount()).toBe(0)
}
