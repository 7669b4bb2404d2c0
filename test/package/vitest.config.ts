import { defineConfig } from 'vitest/config'

// These files end in .check.ts, so that `npm test` installs nothing.
export default defineConfig({
  test: { include: ['test/package/*.check.ts'], testTimeout: 120_000, hookTimeout: 600_000 },
})
