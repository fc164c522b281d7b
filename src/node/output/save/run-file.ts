import { appendFileSync, closeSync, openSync } from 'node:fs';
import { guard, warnOnce } from '../../../core/diagnostics.js';
import { errorMessage } from '../../../core/errors.js';
import { ContentWriter } from '../../../runs/records/content-writer.js';
import { endsWithinLine } from './ends-within-line.js';

export interface Destination {
  path: string;
  /** The name of the setting, for error messages. */
  setting: string;
  /** The viewer's own file also gets the content that is not exported. */
  isViewer: boolean;
}

/** A file of OTLP JSON lines. Each addition is one write in append mode, so the lines of several processes do not mix. */
export class RunFile {
  readonly isViewer: boolean;
  readonly content: ContentWriter;
  readonly #path: string;
  /** A descriptor, or the path of the viewer's file. The viewer rotates that file, so each write opens it again. */
  #target: number | string | undefined;

  constructor({ path, setting, isViewer }: Destination, writer: string) {
    this.isViewer = isViewer;
    this.content = new ContentWriter(writer);
    this.#path = path;
    try {
      const file = openSync(path, 'a+');
      if (endsWithinLine(file)) appendFileSync(file, '\n');
      if (isViewer) closeSync(file);
      this.#target = isViewer ? path : file;
    } catch (cause) {
      // A process that outlives `spanchain run --ui` may start another, which then finds the viewer's folder gone.
      if (isViewer) return;
      throw new Error(`${setting} names a file that cannot be written: ${errorMessage(cause)}`, { cause });
    }
  }

  append(lines: () => string): void {
    const target = this.#target;
    if (target === undefined) return;
    try {
      const text = lines();
      if (text) appendFileSync(target, text);
    } catch (error) {
      // A full disk may have cut the line. Readers can skip a cut last line, so nothing is written after it.
      this.#target = undefined;
      if (typeof target === 'number') guard('closing the saved run', () => closeSync(target));
      const viewerHasEnded = this.isViewer && (error as NodeJS.ErrnoException).code === 'ENOENT';
      if (viewerHasEnded) return;
      warnOnce(this, `stopped saving to ${this.#path}, which lacks the spans from here on: ${errorMessage(error)}`);
    }
  }
}
