import { Flags } from '@oclif/core';

export const expiresFlag = Flags.string({
  helpValue: 'WHEN',
  description: 'When it stops working: a date such as 2030-01-31, or a duration such as 90d.',
});

export const hashFlag = Flags.string({
  helpValue: 'SHA256',
  description: 'The hash of a key that its holder made with `keys generate`. No key is made or printed.',
});
