import { adviceFor, adviceForWarning } from './advice.js';
import { encode } from './batching/batch.js';
import type { OtlpEndpoint } from './endpoint.js';
import { ExportThread } from './export-thread.js';

/** Sends an empty export with the real exporter. Resolves to the advice for what went wrong, if anything did. */
export async function checkEndpoint(endpoint: OtlpEndpoint, waitSeconds: number): Promise<string | undefined> {
  let advice: string | undefined;
  const thread = new ExportThread([endpoint], 0, (notice) => {
    if (notice.type === 'failed') advice ??= adviceFor(endpoint, notice);
    if (notice.type === 'log') advice ??= adviceForWarning(notice.text);
  });
  thread.send(encode(endpoint.signal, { resource: { attributes: {} }, items: [] }));
  await thread.drain({ waitSeconds, final: true });
  return advice;
}
