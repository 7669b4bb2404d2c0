import { npubEncode } from 'nostr-tools/nip19'
import { signedEvents, testAuthor } from 'rx-eose/testing'
import { expect, test } from 'vitest'
import { notes } from '../../examples/angular/demo/notes'
import { listening } from '../examples/run'
import { demoRelays, expectedIds, openApp, panelFor, screenshot, scrollUntil, shownIds } from './app'
import { useChromium } from './chromium'
import { CSP } from './site'

const newPage = useChromium()
const now = (): number => Math.floor(Date.now() / 1000)

test('scrolling to the end and retrying the gap shows every valid note, in order', async () => {
  const { modern, capped, busy } = await demoRelays()
  const page = await newPage()
  await openApp(page, [modern, capped, busy])
  const expected = expectedIds([modern, capped, busy])

  // Only a page is shown, and no relay is read to its end, until the reader scrolls.
  await expect.poll(() => shownIds(page)).toEqual(expected.slice(0, 25))
  await panelFor(page, modern).getByText('Waiting').waitFor()

  await scrollUntil(page, page.getByText('End of what could be read'))
  expect((await shownIds(page)).length).toBeLessThan(expected.length)
  expect(await panelFor(page, modern).innerText()).toMatch(/said that it has nothing more.*1 rejected/s)
  expect(await panelFor(page, capped).innerText()).toContain('ran out of results')
  expect(await panelFor(page, busy).innerText()).toMatch(/Incomplete.*older notes are offline/s)
  expect(await panelFor(page, busy).locator('app-coverage-bar .gap').count()).toBe(1)

  await panelFor(page, busy).getByRole('button', { name: 'Retry' }).press('Enter')
  await page.getByText('That is everything').waitFor()
  await expect.poll(() => shownIds(page)).toEqual(expected)
  expect(await page.locator('app-coverage-bar span').count()).toBe(0)
})

test('a gap that is retried early does not put its notes ahead of those still unread', async () => {
  const { modern, busy } = await demoRelays()
  const page = await newPage()
  await openApp(page, [modern, busy])
  const retry = panelFor(page, busy).getByRole('button', { name: 'Retry' })

  await retry.click()
  await panelFor(page, busy).getByText('on retry').waitFor()
  // Once a later note is shown, so is whatever the retry brought.
  modern.publish(...(await notes(1, { first: 0, newest: now() })))
  await page.getByText('New', { exact: true }).waitFor()

  const shown = await shownIds(page)
  expect(shown).toEqual(expectedIds([modern, busy]).slice(0, shown.length))
})

test('a relay that is cut comes back with the notes that it took meanwhile', async () => {
  const relay = await listening({ events: await signedEvents(5, { newest: now() - 3600 }), cap: 20 })
  const page = await newPage()
  await openApp(page, [relay])
  await page.getByText('That is everything').waitFor()

  relay.publish(...(await signedEvents(1, { content: 'live', newest: now() })))
  await page.locator('article', { hasText: 'live 0' }).getByText('New').waitFor()

  relay.down()
  await page.getByText('0 of 1 complete').waitFor()
  await screenshot(page, 'outage')
  relay.publish(...(await signedEvents(50, { content: 'missed', newest: now() })))
  relay.up()

  await expect.poll(() => shownIds(page)).toEqual(expectedIds([relay]))
  await page.getByText('1 of 1 complete').waitFor()
})

test('HTML in a note, a relay name or a refusal is shown as text', async () => {
  const html = '<img src="x" onerror="document.title = 1"><u>underlined</u>'
  const relay = await listening({ events: await signedEvents(1, { content: () => html }), info: { name: html } })
  const rude = await listening({ faults: [{ on: 'every', do: 'closed', reason: `blocked: ${html}` }] })
  const page = await newPage()
  await openApp(page, [relay, rude])

  expect(await page.locator('article p').innerText()).toBe(html)
  await page.getByRole('heading', { name: html }).waitFor()
  await panelFor(page, rude).getByText(html).waitFor()
  expect(await page.locator('main img, main u').count()).toBe(0)
})

test('under a CSP that forbids wasm, the app shows the notes and not the forgery among them', async () => {
  const { modern } = await demoRelays()
  const page = await newPage()
  await openApp(page, [modern], CSP.noWasm)

  await expect.poll(() => shownIds(page)).toEqual(expectedIds([modern]).slice(0, 25))
  await panelFor(page, modern).getByText('1 rejected').waitFor()
})

test('the keyboard alone can choose other relays and an author', async () => {
  const first = await listening({ events: await signedEvents(3) })
  const second = await listening({ events: await signedEvents(12, { author: (index) => index % 2 }) })
  const { pubkey } = testAuthor(1)
  const page = await newPage()
  await openApp(page, [first])
  await page.getByText('That is everything').waitFor()
  const fillNextField = async (text: string): Promise<void> => {
    await page.keyboard.press('Tab')
    await page.keyboard.insertText(text)
  }

  await fillNextField(second.url)
  await fillNextField('npub1nonsense')
  await page.keyboard.press('Enter')
  expect(await page.getByRole('alert').innerText()).toContain('not an npub')

  await page.keyboard.press('ControlOrMeta+A')
  await page.keyboard.insertText(npubEncode(pubkey))
  await page.keyboard.press('Enter')
  await expect.poll(() => shownIds(page)).toEqual(expectedIds([second], (note) => note.pubkey === pubkey))
  await expect.poll(() => first.sockets).toBe(0)
})

test('the app says when it has no relays, is loading, finds nothing or cannot read', async () => {
  const relay = await listening({ connect: 'stall' })
  const page = await newPage()
  await openApp(page, [])
  await page.getByText('No relays yet').waitFor()

  await page.getByRole('textbox', { name: 'Relays' }).fill(relay.url)
  await page.keyboard.press('Enter')
  await page.getByText('Loading notes').waitFor()

  relay.down()
  await page.getByText('No notes could be read').waitFor()
  await screenshot(page, 'error')

  relay.up()
  await page.getByRole('button', { name: 'Try again' }).click()
  await page.getByText('No notes here').waitFor()
  expect(await shownIds(page)).toEqual([])
})

test.each([
  ['desktop', { viewport: { width: 1100, height: 810 } }],
  ['phone', { viewport: { width: 360, height: 740 }, isMobile: true, colorScheme: 'dark' }],
] as const)('the page fits the width of a %s', async (name, device) => {
  const relays = await demoRelays()
  const page = await newPage(device)
  await openApp(page, Object.values(relays))
  await scrollUntil(page, page.locator('article').nth(60))
  await page.evaluate(() => scrollTo(0, 0))
  relays.modern.publish(...(await notes(1, { first: 9, newest: now() })))
  await page.getByText('New', { exact: true }).waitFor()
  await screenshot(page, name)
  await page.getByRole('heading', { name: 'Coverage' }).click()
  await screenshot(page, `${name}-toggled`)

  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(device.viewport.width)
})
