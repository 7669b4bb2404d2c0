import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { verifyEvent } from 'nostr-tools/pure'
import type { Locator, Page } from 'playwright-core'
import type { NostrEvent } from 'rx-eose'
import type { TestRelay } from 'rx-eose/testing'
import { expect, onTestFinished } from 'vitest'
import { type DemoRelays, startRelays } from '../../examples/angular/demo/relays'
import { CSP, serve } from './site'

const BUILT = join(import.meta.dirname, '../../examples/angular/dist/browser')

export async function demoRelays(): Promise<DemoRelays> {
  const relays = await startRelays()
  for (const relay of Object.values(relays)) onTestFinished(() => relay.close())
  return relays
}

/** Opens the built Angular example on these relays. */
export async function openApp(page: Page, relays: readonly TestRelay[], csp = CSP.permissive): Promise<void> {
  const built = Object.fromEntries(readdirSync(BUILT).map((name) => [name, readFileSync(join(BUILT, name))]))
  await page.goto(await serve({ ...built, 'relays.json': JSON.stringify(relays.map(({ url }) => url)) }, csp))
}

export function shownIds(page: Page): Promise<(string | null)[]> {
  return page.locator('article').evaluateAll((notes) => notes.map((note) => note.getAttribute('data-id')))
}

/** What a perfect feed would show, worked out without rx-eose. */
export function expectedIds(relays: readonly TestRelay[], keep = (_: NostrEvent): boolean => true): string[] {
  const valid = relays.flatMap(({ events }) => events).filter((event) => keep(event) && verifyEvent({ ...event }))
  valid.sort((a, b) => b.created_at - a.created_at || (a.id < b.id ? -1 : 1))
  return [...new Set(valid.map(({ id }) => id))]
}

export function panelFor(page: Page, { url }: TestRelay): Locator {
  return page.locator('app-relay-coverage', { hasText: url })
}

export async function scrollUntil(page: Page, target: Locator): Promise<void> {
  const scrollAndLook = async (): Promise<boolean> => {
    await page.evaluate(() => scrollTo(0, document.body.scrollHeight))
    return target.isVisible()
  }
  await expect.poll(scrollAndLook).toBe(true)
}

/** Screenshots are for people to look at. No test compares them. */
export async function screenshot(page: Page, name: string): Promise<void> {
  await page.evaluate(() => scrollTo(0, 0))
  await page.screenshot({ path: join(import.meta.dirname, 'screenshots', `${name}.png`), animations: 'disabled' })
}
