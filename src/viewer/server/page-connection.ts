import type { ServerResponse } from 'node:http';
import { PageFeed } from '../../runs/page/feed.js';
import type { LiveRun, Snapshot } from './live-run.js';

/** One open page, which gets what has changed as server-sent events. */
export class PageConnection {
  readonly #response: ServerResponse;
  readonly #sent: { feed: PageFeed; snapshot?: Snapshot }[] = [];

  constructor(response: ServerResponse) {
    this.#response = response;
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  }

  /** A page that is behind gets nothing more until it has caught up, and then all of the changes at once. */
  update(runs: readonly LiveRun[]): void {
    if (this.#response.writableNeedDrain) return;
    for (const [index, run] of runs.entries()) {
      const snapshot = run.snapshot();
      const { feed, snapshot: last } = this.#sent[index] ?? { feed: new PageFeed() };
      if (snapshot === last) continue;
      this.#sent[index] = { feed, snapshot };
      const update = feed.update(snapshot.run, snapshot.info);
      this.#response.write(`data: ${JSON.stringify({ run: index, update })}\n\n`);
    }
  }
}
