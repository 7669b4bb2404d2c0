import { createHash } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { afterEach, expect } from 'vitest'

let recorded = []

/** Holds the seeded properties to the REQs that they have always sent. `REQUESTS_TO` names a folder for the full text. */
export const recordRequests = (relays) => recorded.push(...relays)

afterEach(({ task }) => {
  const text = recorded.map(({ requests }) => requests.map((each) => JSON.stringify(each)).join('\n')).join('\n--\n')
  recorded = []
  const folder = process.env.REQUESTS_TO
  if (folder) {
    mkdirSync(folder, { recursive: true })
    writeFileSync(`${folder}/${task.fullName.replace(/\W+/g, '-').slice(0, 200)}`, text)
  }
  if (!task.file.name.includes('properties') || process.env.PROPERTY_SCALE) return
  expect(createHash('sha256').update(text).digest('hex')).toMatchSnapshot()
})
