import { writeFileSync } from 'node:fs'
import { noteEncode, nsecEncode } from 'nostr-tools/nip19'
import { bytesToHex } from 'nostr-tools/utils'
import { signedEvents, testAuthor, unsignedEvents } from 'rx-eose/testing'
import { expect, it } from 'vitest'
import { listen, run, scratch } from './command'

const events = await signedEvents(3)
const { pubkey, secretKey } = testAuthor(9)

it('audit exits 0 for absent, 1 for found and 3 for unknown', async () => {
  const [empty, holding, closed] = await Promise.all([{ negentropy: 'answers' }, { events }, { auth: {} }].map(listen))
  const audit = (...args: string[]) => run(['audit', '-i', noteEncode(events[1].id), empty.url, ...args])
  expect(await audit()).toMatchObject({ code: 0, stdout: expect.stringMatching(/anonymously\nAbsent \(reconciled\)/) })
  expect(await audit(holding.url)).toMatchObject({ code: 1, stdout: expect.stringContaining(events[1].id) })
  const { code, stdout } = await audit(closed.url, '--json')
  expect(JSON.parse(stdout)).toMatchObject({ verdict: 'unknown', filters: [{ ids: [events[1].id] }] })
  expect(code).toBe(3)
})

it('probe signs in with a key file, and says what it found and what it could not tell', async () => {
  const info = { software: 'toy\x1b[2J', limitation: { max_limit: 1000 } }
  const relay = await listen({ events: unsignedEvents(400), cap: 300, info, auth: { allow: [pubkey] } })
  const keyFile = scratch()('key')
  writeFileSync(keyFile, `\ufeff${bytesToHex(secretKey).toUpperCase()}\r\n`)
  const { code, stdout } = await run(['probe', '--key-file', keyFile, relay.url])
  expect(stdout).toMatch(/Real cap +300 .*\nNIP-11 max_limit +1000 +differs/)
  expect(stdout).toMatch(/Completes a second +could not tell/)
  expect(stdout).not.toContain('\x1b')
  expect(code).toBe(0)
  const refused = await run(['probe', '--json', relay.url])
  expect([refused.code, JSON.parse(refused.stdout).error]).toEqual([3, expect.stringContaining('auth-required')])
})

it('never echoes a secret key', async () => {
  const { url } = await listen()
  const [nsec, hex] = [nsecEncode(secretKey), bytesToHex(secretKey)]
  for (const args of [['-a', nsec], [`--sec=${hex}`], ['--key-file', hex]]) {
    const { code, stdout, stderr } = await run(['audit', ...args, url])
    expect([code, stdout]).toEqual([2, ''])
    expect(stderr).not.toMatch(new RegExp(`${nsec.slice(5, 15)}|${hex.slice(0, 10)}`))
  }
})

it('has help with examples, and exits 2 on wrong usage', async () => {
  expect(await run(['fetch', '--help'])).toMatchObject({ code: 0, stdout: expect.stringContaining('Examples:') })
  expect(await run(['audit', '--knd', '1'])).toMatchObject({ code: 2, stdout: '' })
})
