import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { type AnswerOptions, advertiseNip67, answerReq, type Filter } from '../../src/server'

interface Row {
  id: string
  created_at: number
}

/** Rows at these seconds, which must be newest first. A row's id is its index. */
const rowsAt = (seconds: number[]): Row[] =>
  seconds.map((created_at, i) => ({ id: `${i}`.padStart(5, '0'), created_at }))
const run = (length: number): Row[] => rowsAt(Array.from({ length }, (_, i) => length - i))
const indexes = (rows: Row[]): number[] => rows.map(({ id }) => Number(id))

function store(rows: Row[], clamp = (limit: number): number => limit) {
  return vi.fn(({ since = 0, until = Infinity, limit }: Filter & { limit: number }) =>
    rows.filter((row) => row.created_at >= since && row.created_at <= until).slice(0, clamp(limit)),
  )
}
const cappedAt = (cap: number) => (limit: number) => Math.min(limit, cap)

describe('answerReq', () => {
  it.each<[string, number[], Filter[], Partial<AnswerOptions<Row>>, number[], string[]]>([
    ['an empty store', [], [{}], {}, [], ['finish']],
    ['an exact fit', [3, 2, 1], [{}], { cap: 3 }, [0, 1, 2], ['finish']],
    ['a limit above the cap', [3, 2, 1], [{ limit: 9 }], { cap: 2 }, [0, 1], ['more']],
    ['a negative limit', [3, 2, 1], [{ limit: -1 }], { cap: 2 }, [0, 1], ['more']],
    ['limit 0 with matches', [1], [{ limit: 0 }], {}, [], ['more']],
    ['limit 0 with none', [1], [{ limit: 0, since: 2 }], {}, [], ['finish']],
    ['a boundary second', [3, 2, 2, 2, 1], [{ limit: 2 }], {}, [0, 1, 2, 3], ['more']],
    ['a boundary second that is the last', [3, 2, 2, 2], [{ limit: 2 }], {}, [0, 1, 2, 3], ['finish']],
    ['a boundary second past the bound', [2, 2, 2, 2], [{ limit: 2 }], { maxTies: 1 }, [0, 1, 2], ['more']],
    ['a single match', [2, 1], [{ since: 2 }], {}, [0], ['finish']],
    ['a store whose cap cannot be learnt', [1, 1], [{}], {}, [0, 1], []],
    ['the same store, declared', [1, 1], [{}], { storeCap: Infinity }, [0, 1], ['finish']],
    ['overlapping filters', [3, 2, 1], [{ until: 2 }, { since: 2 }], {}, [0, 1, 2], ['finish']],
    ['one filter with more', [3, 2, 1], [{ until: 1 }, { limit: 1 }], {}, [0, 2], ['more']],
    ['no filter', [1], [], {}, [], []],
    ['hidden rows first', [4, 3, 2, 1], [{ limit: 1 }], { visible: (row) => row.created_at < 3 }, [2], ['more']],
    ['hidden rows last', [4, 3, 2, 1], [{ limit: 1 }], { visible: (row) => row.created_at > 3 }, [0], ['finish']],
    ['a client that could authenticate', [2, 1], [{}], { auth: true }, [0, 1], ['auth', 'finish']],
    ['a full page of ranked rows', [1, 1, 3], [{ search: 'a', limit: 1 }], {}, [0], ['more']],
    ['a short page of ranked rows', [1, 3], [{ search: 'a' }], {}, [0, 1], []],
    ['the same, declared', [1, 3], [{ search: 'a' }], { storeCap: 50 }, [0, 1], ['finish']],
  ])('answers for %s', async (_, seconds, filters, options, expected, hints) => {
    const answer = await answerReq(filters, { query: store(rowsAt(seconds)), ...options })
    expect([indexes(answer.events), answer.hints]).toEqual([expected, hints])
  })

  it("fills the page past a store's hidden cap", async () => {
    const query = store(run(700), cappedAt(100))
    const answer = await answerReq([{}], { query: async (filter) => query(filter) })
    expect([answer.events.length, answer.hints]).toEqual([500, ['more']])
  })

  it('stops at a second that the store cannot return whole', async () => {
    const answer = await answerReq([{}], { query: store(rowsAt([3, 2, 2, 2, 2, 1]), cappedAt(3)) })
    expect([indexes(answer.events), answer.hints]).toEqual([[0, 1, 2, 3], ['more']])
  })

  it('says more when it gives up on a long run of hidden rows', async () => {
    const query = store(run(50_000))
    expect(await answerReq([{}], { query, visible: () => false })).toEqual({ events: [], hints: ['more'] })
    expect(query).toHaveBeenCalledTimes(16)
  })

  it.each([
    [700, undefined, 1],
    [30, undefined, 2],
    [30, Infinity, 1],
  ])('reads %i rows with storeCap %s in %i queries', async (length, storeCap, calls) => {
    const query = store(run(length))
    await answerReq([Object.freeze({})], { query, storeCap })
    expect(query).toHaveBeenCalledTimes(calls)
  })

  it('rejects for a failing store, rows out of order, or a bad option', async () => {
    await expect(answerReq([{}], { query: () => Promise.reject(new Error('disk')) })).rejects.toThrow('disk')
    await expect(answerReq([{}], { query: () => rowsAt([1, 2]) })).rejects.toThrow('newest first')
    await expect(answerReq([{}], { query: () => [], cap: 0 })).rejects.toThrow('cap must be')
  })

  it('never gives a false finish or a page with holes, whatever the store caps or hides', async () => {
    const world = fc.record({
      seconds: fc.array(fc.nat(12), { maxLength: 60, size: 'max' }),
      hidden: fc.uniqueArray(fc.nat(60), { maxLength: 40 }),
      storeCap: fc.integer({ min: 1, max: 70 }),
      mode: fc.constantFrom('hidden', 'declared', 'quarter', 'none'),
      limit: fc.option(fc.nat(40), { nil: undefined }),
      since: fc.nat(4),
      cap: fc.integer({ min: 1, max: 70 }),
      maxTies: fc.nat(6),
    })
    const property = fc.asyncProperty(world, async ({ seconds, hidden, storeCap, mode, limit, since, ...options }) => {
      const rows = rowsAt(seconds.toSorted((a, b) => b - a))
      const overCap = mode === 'quarter' ? Math.ceil(storeCap / 4) : storeCap
      const query = store(rows, (asked) => (mode === 'none' || asked <= storeCap ? asked : overCap))
      const visible = (row: Row): boolean => !hidden.includes(Number(row.id))
      const declared = { declared: storeCap, none: Infinity, hidden: undefined, quarter: undefined }[mode]
      const { events, hints } = await answerReq([{ limit, since }], { query, visible, storeCap: declared, ...options })

      const all = rows.filter((row) => row.created_at >= since && visible(row))
      expect(events).toEqual(all.slice(0, events.length))
      expect(events.length).toBeLessThanOrEqual(Math.min(limit ?? Infinity, options.cap) + options.maxTies)
      if (hints.includes('finish')) expect(events).toEqual(all)
      if (mode === 'none') expect(hints).toEqual([events.length === all.length ? 'finish' : 'more'])
    })
    await fc.assert(property, { seed: 67, numRuns: 3000 })
  })
})

describe('advertiseNip67', () => {
  it('adds 67 once, to a copy', () => {
    const info = Object.freeze({ name: 'a', supported_nips: Object.freeze([1, 77]) })
    expect(advertiseNip67(advertiseNip67(info))).toEqual({ name: 'a', supported_nips: [1, 67, 77] })
    expect(advertiseNip67({})).toEqual({ supported_nips: [67] })
  })
})
