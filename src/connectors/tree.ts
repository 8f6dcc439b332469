/** Every member of every object and array in a tree, at any depth, so that no kind of branch can be overlooked. */
export function allMembers(tree: unknown): [key: string, value: unknown][] {
  const members: [string, unknown][] = [['', tree]];
  for (const [, value] of members) {
    if (typeof value !== 'object' || value === null) continue;
    for (const member of Object.entries(value)) members.push(member);
  }
  return members;
}
