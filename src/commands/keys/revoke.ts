import { Args, Flags } from '@oclif/core';
import { YusetuError } from '../../base/errors.js';
import { findProject } from '../../base/project.js';
import { jsonFlag, YusetuCommand } from '../../cli/command.js';
import { type KeySelector, revokeKeys } from '../../plan/revoke-keys.js';

export default class KeysRevoke extends YusetuCommand {
  static override summary = 'Take keys out of the manifest and the lock, in one step.';
  static override description =
    'It needs no server, network or identity, applies no other pending edit, and works when the rest of the manifest is broken.';
  static override examples = ['<%= config.bin %> keys revoke old-laptop', '<%= config.bin %> keys revoke --owner ann'];
  static override args = { name: Args.string({ ignoreStdin: true, description: "The key's name." }) };
  static override flags = {
    owner: Flags.string({ helpValue: 'USER', description: "Revoke all of this user's keys." }),
    json: jsonFlag,
  };

  async run(): Promise<void> {
    const { args, flags } = await this.parse(KeysRevoke);
    const revoked = await revokeKeys(findProject(flags.config), selectorOf(args.name, flags.owner));
    if (flags.json) this.printJson({ revoked });
    this.tell(
      `Revoked ${revoked.join(', ')}. Commit the manifest and the lock: a gateway follows as soon as its lock changes.`,
    );
  }
}

function selectorOf(name: string | undefined, owner: string | undefined): KeySelector {
  if (name !== undefined && owner === undefined) return { name };
  if (owner !== undefined && name === undefined) return { owner };
  throw new YusetuError('USAGE', "Give either a key's name or --owner.");
}
