import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/real-clients/*.check.ts'],
    // The clients are slow to start, so the limits only catch hangs.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
