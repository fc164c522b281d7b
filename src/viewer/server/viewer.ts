import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { guard } from '../../core/diagnostics.js';
import { livePage } from '../../runs/page/page.js';
import type { RunSource } from './file-reader.js';
import { LiveRun } from './live-run.js';
import { OTLP_ROUTE, receiveOtlp } from './otlp-receiver.js';
import { isFromOwnSite } from './own-site.js';
import { PageConnection } from './page-connection.js';

const POLL_MILLISECONDS = 150;
/** Each connected page takes memory on the server. One browser opens at most six connections. */
const MAX_PAGES = 16;

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** The local server. It shows a run for each file that it follows, and one for the spans that are sent to it. */
export class Viewer {
  readonly #files: readonly RunSource[];
  readonly #received = new LiveRun({ title: 'Received over OTLP' });
  readonly #pages = new Set<PageConnection>();
  readonly #html = livePage();
  readonly #server = createServer((request, response) => this.#answer(request, response));
  #timer: NodeJS.Timeout | undefined;
  #polling: Promise<unknown> = Promise.resolve();

  constructor(files: readonly RunSource[]) {
    this.#files = files;
  }

  get isEmpty(): boolean {
    return this.#runs.every((run) => run.isEmpty);
  }

  /** Returns the address of the page. */
  async listen(port: number): Promise<string> {
    await once(this.#server.listen(port, '127.0.0.1'), 'listening');
    this.#schedule(POLL_MILLISECONDS);
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Reads what the files have gained. */
  poll(): Promise<unknown> {
    this.#polling = this.#polling.then(() => Promise.all(this.#files.map((file) => file.poll())));
    return this.#polling;
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#server.close();
    this.#server.closeAllConnections();
  }

  get #runs(): LiveRun[] {
    const runs = this.#files.map(({ run }) => run);
    return runs.length > 0 && this.#received.isEmpty ? runs : [...runs, this.#received];
  }

  /** Slow updates are sent less often, so that the viewer never takes more than half of a core from the app. */
  #schedule(milliseconds: number): void {
    this.#timer = setTimeout(async () => {
      await this.poll();
      const start = performance.now();
      for (const page of this.#pages) this.#update(page);
      if (this.#server.listening) this.#schedule(Math.max(POLL_MILLISECONDS, performance.now() - start));
    }, milliseconds);
  }

  #update(page: PageConnection): void {
    guard('updating the viewer', () => page.update(this.#runs));
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    const say = (status: number, text: string) =>
      void response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
    const path = request.url?.split('?')[0] ?? '';
    const signal = OTLP_ROUTE.exec(path)?.[1];

    if (!isFromOwnSite(request.headers)) {
      say(403, 'The viewer refuses requests from other sites. Type or paste the address that spanchain has printed.');
    } else if (signal && request.method === 'POST') {
      void receiveOtlp(signal, request, response, this.#received);
    } else if (request.method !== 'GET' || (path !== '/' && path !== '/events')) {
      say(404, 'The page is at /, and OTLP is accepted with POST at /v1/traces.');
    } else if (path === '/') {
      response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(this.#html);
    } else if (this.#pages.size >= MAX_PAGES) {
      say(503, `The viewer is open in ${MAX_PAGES} pages already.`);
    } else {
      const page = new PageConnection(response);
      this.#pages.add(page);
      response.on('close', () => this.#pages.delete(page));
      this.#update(page);
    }
  }
}
