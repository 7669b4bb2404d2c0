import { memoryStore, sqliteStore } from 'rx-eose/store'
import { storeConformance } from 'rx-eose/testing'
import { describe, test } from 'vitest'
import { DRIVER, open } from './support'

const seeds = Array.from({ length: 10 * Number(process.env.PROPERTY_SCALE ?? 1) }, (_, index) => index + 1)

describe.each([
  ['memory', memoryStore],
  [DRIVER, () => sqliteStore(open())],
])('%s', (_, make) => {
  for (const { name, run } of storeConformance({ seeds })) test(name, () => run(make()))
})
