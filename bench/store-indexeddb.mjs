import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { build } from 'esbuild'
import { chromium } from 'playwright-core'
import { median } from './store-events.mjs'

const ROUNDS = 3

export async function besideNostrIdb(count) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'))
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync)
  if (!executablePath) throw new Error('Chromium is not on PATH: install it, or set CHROMIUM to its path')
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'store-page.mjs')],
    bundle: true,
    write: false,
  })
  const server = createServer((_, response) => response.end('<!doctype html>'))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  // Without a profile, Chromium keeps IndexedDB in memory.
  const profile = mkdtempSync(join(tmpdir(), 'rx-eose-bench-'))
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1']
  const browser = await chromium.launchPersistentContext(profile, { executablePath, args })
  try {
    const page = await browser.newPage()
    await page.goto(`http://127.0.0.1:${server.address().port}/`)
    await page.addScriptTag({ content: outputFiles[0].text })
    const runs = { 'rx-eose': [], 'nostr-idb': [] }
    for (let round = 0; round < ROUNDS; round++) {
      for (const name of Object.keys(runs))
        runs[name].push(await page.evaluate((input) => measure(...input), [name, count]))
    }
    const rowOf = (task) => {
      const results = Object.values(runs).map((rounds) => rounds.map((round) => round[task]))
      if (new Set(results.flat().map(({ found }) => found)).size > 1) throw new Error(`${task}: the answers differ`)
      const [ours, theirs] = results.map((rounds) => median(rounds.map(({ ms }) => ms)))
      const ratio = Number((theirs / ours).toFixed(2))
      return {
        [`${count} events`]: task,
        'rx-eose, ms': Math.round(ours),
        'nostr-idb, ms': Math.round(theirs),
        'times as fast': ratio,
      }
    }
    console.table(Object.keys(runs['rx-eose'][0]).map(rowOf))
  } finally {
    await browser.close()
    server.close()
    rmSync(profile, { recursive: true })
  }
}
