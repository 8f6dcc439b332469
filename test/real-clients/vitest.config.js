import base from '../../vitest.config.js';

export default { test: { ...base.test, include: ['test/real-clients/*.check.ts'] } };
