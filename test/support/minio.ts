import { AwsClient } from 'aws4fetch';
import { vi } from 'vitest';
import { freePort } from './ports.js';
import { findProgram } from './programs.js';
import { start, tempDir } from './project.js';

/** For `describeWith({ minio }, …)`. */
export const minio = findProgram('minio');

/** An empty MinIO on loopback that ends with the test file. */
export async function startMinio() {
  const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test/secret+key' };
  const address = `127.0.0.1:${await freePort()}`;
  const env = {
    HOME: tempDir(),
    MINIO_ROOT_USER: credentials.accessKeyId,
    MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
    // Lets a folder on the root disk serve as a drive.
    MINIO_CI_CD: '1',
  };
  start(minio!, ['server', tempDir(), '--address', address, '--quiet'], { env });

  const endpoint = `http://${address}`;
  const client = new AwsClient({ ...credentials, service: 's3', region: 'us-east-1', retries: 0 });
  /** A signed request for `/BUCKET` or `/BUCKET/KEY`. */
  const request = (method: string, path: string, body?: string | Buffer, headers?: Record<string, string>) =>
    client.fetch(endpoint + path.split('/').map(encodeURIComponent).join('/'), { method, body, headers });
  await vi.waitUntil(async () => (await request('GET', '/').catch(() => undefined))?.ok, {
    timeout: 60_000,
    interval: 100,
  });
  return { endpoint, credentials, request };
}

export type TestMinio = Awaited<ReturnType<typeof startMinio>>;
