import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'

function findChromium(): string {
  const folders = (process.env.PATH ?? '').split(delimiter)
  const found = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path))
  const path = process.env.CHROMIUM ?? found
  if (!path) throw new Error('Chromium is not on PATH: install it, or set CHROMIUM to its path')
  return path
}

/** One browser for the file. Each page that it gives is closed after its test, and fails it on an uncaught error. */
export function useChromium(): (options?: BrowserContextOptions) => Promise<Page> {
  let browser: Browser
  beforeAll(async () => {
    // No name resolves, so nothing leaves the machine.
    const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1']
    browser = await chromium.launch({ executablePath: findChromium(), args })
  })
  afterAll(() => browser?.close())
  return async (options) => {
    const page = await browser.newPage({ viewport: { width: 1100, height: 760 }, ...options })
    const errors: string[] = []
    page.setDefaultTimeout(60_000)
    page.on('pageerror', (error) => errors.push(error.message))
    // Angular catches what its components throw, and logs it with this prefix.
    page.on('console', (message) => message.text().startsWith('ERROR') && errors.push(message.text()))
    onTestFinished(async () => {
      await page.close()
      expect(errors).toEqual([])
    })
    return page
  }
}
