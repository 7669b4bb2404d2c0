import { describe, expect, test, vi } from 'vitest'
import { Comparison } from '../../src/relay/comparison'
import { compareSets } from '../../src/relay/negentropy'
import { hex, notes, range } from '../support/fixtures'
import { pass, setUp, useVirtualTime } from '../support/harness'

useVirtualTime()

const positions = (count: number) => range(count).map((index) => ({ id: hex(index + 1), created_at: index + 1 }))
/** Ranges that reach to the end of time, and to the first second. */
const WRONG_FINGERPRINT = `000001${'ab'.repeat(16)}`
const fourNewIds = (round: number) =>
  `01000204${range(4)
    .map((index) => hex(1e9 + round * 4 + index))
    .join('')}`

describe('a comparison is given up', () => {
  test.each([
    ['a relay that never agrees', 100, () => WRONG_FINGERPRINT, 33],
    ['ids without end', 0, (round) => fourNewIds(round) + WRONG_FINGERPRINT, 2001],
    ['a large set hashed over and over', 5000, (round) => fourNewIds(round) + WRONG_FINGERPRINT, 110],
    ['more ranges than were asked for', 0, () => '010000'.repeat(10_000), 1],
    ['a huge message', 0, () => `000002${'80'.repeat(2 ** 21)}00`, 1],
  ])('on %s', (_, ours, reply, maxRounds) => {
    const comparison = new Comparison(positions(ours), Infinity)
    comparison.open()
    expect(() => {
      for (const round of range(maxRounds)) comparison.read(`61${reply(round)}`)
    }).toThrow(/too costly/)
  })

  test('on too many ids', async () => {
    const rateLimit = { max: 1, perMs: 1e9, counts: 'messages', do: 'silence' }
    const { pool, relay, url } = setUp({ negentropy: 'silent', rateLimit })
    const ended = vi.fn()
    compareSets(pool.relay(url).queue, {}, [], new AbortController().signal).then(ended)
    await pass(0)
    for (const round of range(2)) {
      expect(ended).not.toHaveBeenCalled()
      const ids = range(60_000).map((index) => hex(1 + round * 60_000 + index))
      // 83d460 is 60,000 as a varint.
      relay.broadcast(['NEG-MSG', relay.received[0][1], `6101000283d460${ids.join('')}${WRONG_FINGERPRINT}`])
      await pass(0)
    }
    expect(ended).toHaveBeenCalledWith(undefined)
  })

  test('on slow answers, and the relay is not asked again', async () => {
    const { pool, relay, url } = setUp({
      negentropy: 'silent',
      rateLimit: { max: 1, perMs: 1e9, counts: 'messages', do: 'silence' },
      info: { supported_nips: [77] },
    })
    const { queue } = pool.relay(url)
    const compare = () => compareSets(queue, {}, [], new AbortController().signal)
    const ended = vi.fn()
    compare().then(ended)
    await pass(100)
    const [[, id]] = relay.received
    for (const _ of range(13)) {
      expect(ended).not.toHaveBeenCalled()
      relay.broadcast(['NEG-MSG', id, `61${WRONG_FINGERPRINT}`])
      await pass(4700)
    }
    expect(ended).toHaveBeenCalledWith(undefined)
    expect(await compare()).toBeUndefined()
    expect(relay.received.filter(([verb]) => verb === 'NEG-OPEN')).toHaveLength(1)
  })
})

test.each([
  [2, undefined],
  [40, undefined],
  [40, 8192],
])('an honest relay stays within the bounds, with every %i. event missing and messages of %s', async (step, length) => {
  const events = notes(6000)
  const { pool, url } = setUp({ events, negentropy: 'answers', info: { limitation: { max_message_length: length } } })
  const { queue } = pool.relay(url)
  await queue.connection.loadInfo()
  const ours = events.filter((_, index) => index % step > 0)
  expect((await compareSets(queue, {}, ours, new AbortController().signal)).missing).toHaveLength(6000 / step)
})
