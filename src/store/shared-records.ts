import type { Project } from '../base/project.js';
import { type Database, openDatabase } from './database.js';
import type { Records } from './records.js';

const open = new Map<string, Promise<Database>>();

/** Records on a connection that lasts as long as the process, without keeping it alive. */
export async function sharedRecords(project: Project, space: string): Promise<Records> {
  const database =
    open.get(project.dataDir) ??
    openDatabase(project).catch((error: unknown) => {
      open.delete(project.dataDir);
      throw error;
    });
  open.set(project.dataDir, database);
  return (await database).records(space);
}
