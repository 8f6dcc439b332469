#!/usr/bin/env node
import { execute, settings } from '@oclif/core';

// The commands are compiled already; looking for TypeScript sources would only slow every start.
settings.enableAutoTranspile = false;
await execute({ dir: import.meta.url });
