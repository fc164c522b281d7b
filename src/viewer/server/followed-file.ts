import { open } from 'node:fs/promises';
import { FileReader, failureNotice, type RunSource } from './file-reader.js';
import { LiveRun } from './live-run.js';

/** Reads a saved run as it grows. If the file is overwritten, as by `spanchain run --save`, the run starts again. */
export class FollowedFile implements RunSource {
  readonly #path: string;
  readonly #title: string;
  #reader: FileReader;

  constructor(path: string, title: string) {
    this.#path = path;
    this.#title = title;
    this.#reader = new FileReader(new LiveRun({ title }));
  }

  get run(): LiveRun {
    return this.#reader.run;
  }

  /** Reads what is there now. Throws if the file is missing, or is not a saved run. */
  async start(): Promise<void> {
    await this.#read();
    // The first pass finds the run's processes, and the second finds which of them no longer exist.
    await this.#read();
  }

  /** If the file has been deleted, the page keeps showing its run, and the file may come back. */
  async poll(): Promise<void> {
    await this.#read().catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') this.run.stop(failureNotice(this.#title, error));
    });
  }

  async #read(): Promise<void> {
    const file = await open(this.#path);
    try {
      if (await this.#reader.wasReplaced(file)) this.#reader = new FileReader(new LiveRun({ title: this.#title }));
      if (this.run.isStopped) return;
      const gone = this.run.goneProcesses();
      await this.#reader.readUpTo(file, (await file.stat()).size);
      this.run.noteCutLine(this.#reader.cutLine);
      this.run.endProcesses(gone);
    } finally {
      await file.close();
    }
  }
}
