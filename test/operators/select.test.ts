import { events, progress, report } from 'rx-eose'
import { EMPTY, from, NEVER, Subject, take, tap, throwError } from 'rxjs'
import { describe, expect, test, vi } from 'vitest'
import { record } from '../support/fixtures'

const MESSAGES = [
  { type: 'status', relay: 'a', status: 'a1' },
  { type: 'event', relay: 'a', event: 'e1' },
  { type: 'seen', relay: 'b', id: 'e1' },
  { type: 'report', report: 'r1' },
  { type: 'status', relay: 'b', status: 'b1' },
  { type: 'event', relay: 'b', event: 'e2' },
  { type: 'status', relay: 'a', status: 'a2' },
  { type: 'report', report: 'r2' },
]

describe.each([
  ['events', events, ['e1', 'e2']],
  ['report', report, ['r1', 'r2']],
  ['progress', progress, [{ a: 'a1' }, { a: 'a1', b: 'b1' }, { a: 'a2', b: 'b1' }]],
])('%s', (_, operator, values) => {
  test('picks its values afresh for each subscriber', () => {
    const stream = from(MESSAGES).pipe(operator())
    expect([record(stream).values, record(stream).values]).toEqual([values, values])
  })

  test('mirrors an empty, a silent and a failing source', () => {
    expect(record(EMPTY.pipe(operator()))).toMatchObject({ values: [], isDone: true })
    expect(record(NEVER.pipe(operator()))).toMatchObject({ values: [], isDone: false })
    expect(record(throwError(() => 'broken').pipe(operator()))).toMatchObject({ values: [], error: 'broken' })
  })

  test('lets go of its source', () => {
    const source = new Subject()
    const run = record(source.pipe(operator()))
    expect(source.observed).toBe(true)
    run.stop()
    expect(source.observed).toBe(false)
  })

  test('stops a synchronous source early', () => {
    const pulled = vi.fn()
    expect(record(from(MESSAGES).pipe(tap(pulled), operator(), take(1))).values).toEqual([values[0]])
    expect(pulled.mock.calls.length).toBeLessThanOrEqual(4)
  })
})
