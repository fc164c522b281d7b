import { appendFileSync, closeSync, openSync } from 'node:fs';
import { guard, warnOnce } from '../../../core/diagnostics.js';
import { errorMessage } from '../../../core/errors.js';
import { ContentWriter } from '../../../runs/records/content-writer.js';
import { endsWithinLine } from './ends-within-line.js';

export interface Destination {
  path: string;
  /** The name that an error gives. */
  setting: string;
  /** The viewer's own file also gets the content that is not exported. */
  isViewer: boolean;
}

/** A file of OTLP JSON lines. Each addition is one write in append mode, so the lines of several processes do not mix. */
export class RunFile {
  readonly isViewer: boolean;
  readonly content: ContentWriter;
  readonly #path: string;
  #file: number | undefined;

  constructor({ path, setting, isViewer }: Destination, writer: string) {
    this.isViewer = isViewer;
    this.content = new ContentWriter(writer);
    this.#path = path;
    try {
      this.#file = openSync(path, 'a+');
      if (endsWithinLine(this.#file)) appendFileSync(this.#file, '\n');
    } catch (cause) {
      // A process that outlives `spanchain run --ui` may start another, which then finds the viewer's folder gone.
      if (isViewer) return;
      throw new Error(`${setting} names a file that cannot be written: ${errorMessage(cause)}`, { cause });
    }
  }

  append(lines: () => string): void {
    const file = this.#file;
    if (file === undefined) return;
    try {
      const text = lines();
      if (text) appendFileSync(file, text);
    } catch (error) {
      // A full disk may have cut the line. As the last one it can be left out, so nothing is written after it.
      this.#file = undefined;
      guard('closing the saved run', () => closeSync(file));
      warnOnce(this, `stopped saving to ${this.#path}, which lacks the spans from here on: ${errorMessage(error)}`);
    }
  }
}
