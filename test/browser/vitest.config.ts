import { defineConfig } from 'vitest/config'

// These files end in .check.ts, so that `npm test` needs no browser.
export default defineConfig({
  test: {
    include: ['test/browser/*.check.ts'],
    fileParallelism: false,
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000 } },
  },
})
