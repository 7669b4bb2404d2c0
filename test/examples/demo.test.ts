import { signedEvents } from 'rx-eose/testing'
import { expect, test } from 'vitest'
import { listening, runExample } from './run'

test('the demo sets one REQ beside rx-eose on its embedded relays', async () => {
  const { stdout } = await runExample('demo', [])

  expect(stdout).toContain('hold 1200 distinct notes')
  expect(stdout).toMatch(/sends hints +\d+ events +paging, back to/)
  expect(stdout).toMatch(/^sends hints +200 +900 +\d+ +complete \(finish\)/m)
  expect(stdout).toMatch(/^hidden cap, ties +100 +650 +\d+ +complete \(exhausted\)/m)
  expect(stdout).toMatch(/^refuses +0 +0 +\d+ +incomplete \(refused\).*members only/m)
  expect(stdout).toMatch(/^all, distinct +300 +1200 +\d+ +not complete/m)

  const [, again] = stdout.split('A second run')
  expect(again).toMatch(/^sends hints +903 +(10|[3-9]) +1 +complete \(finish\)/m)
  expect(again).toMatch(/^hidden cap, ties +653 +[3-9] +[12] +complete \(exhausted\)/m)
})

test('the demo reads the last hour of the relays that it is given, and prints their words as text', async () => {
  const newest = Math.floor(Date.now() / 1000) - 10
  const recent = await signedEvents(70, { newest })
  const relay = await listening({ events: [...recent, ...(await signedEvents(5, { newest: newest - 7200 }))], cap: 30 })
  const rude = await listening({ faults: [{ on: 'every', do: 'closed', reason: 'blocked: \u001b[2Jgo\naway' }] })

  const { stdout } = await runExample('demo', [relay.url, rude.url, 'not a url'])

  expect(stdout).toMatch(/^ws:\S+ +30 +70 +\d+ +complete \(finish\)/m)
  expect(stdout).toMatch(/^not a url +0 +0 +0 +incomplete \(unreachable\)/m)
  expect(stdout).toContain('go away')
  expect(stdout).not.toContain('\u001b')
})
