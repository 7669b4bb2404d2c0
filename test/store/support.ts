import { mkdtempSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'

const require = createRequire(import.meta.url)

/** `npm run test:node-sqlite` runs the same tests on the other driver, which Node 20 lacks. */
export const DRIVER = process.env.SQLITE_DRIVER ?? 'libsql'
const Database = DRIVER === 'node:sqlite' ? require(DRIVER).DatabaseSync : require(DRIVER)

export function newFile(): string {
  const folder = mkdtempSync(join(tmpdir(), 'rx-eose-store-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return join(folder, 'store.db')
}

export function open(file = newFile()) {
  const db = new Database(file)
  onTestFinished(() => {
    if (db.open === true || db.isOpen) db.close()
  })
  return db
}

/** The first column of each row. */
export const column = (db, query: string) =>
  db
    .prepare(query)
    .all()
    .map((row) => Object.values(row)[0])
