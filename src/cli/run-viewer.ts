import { join } from 'node:path';
import { firstCharacters } from '../core/util/text.js';
import { VIEWER_VARIABLE } from '../runs/ending/records.js';
import { createPrivateFolder } from '../viewer/server/private-folder.js';
import { RotatingFile } from '../viewer/server/rotating-file.js';
import { listenForStop, startViewer } from './start-viewer.js';
import type { ViewerOptions } from './viewer-options.js';

/** Not OTLP's default port, because the app's own export would then deliver every span a second time. */
const USUAL_PORT = 4319;

/**
 * Starts the viewer of `spanchain run --ui`. The app's processes append to a file in a folder that only the user can read,
 * so that a crash or a restart loses nothing.
 */
export async function startRunViewer(command: string, options: ViewerOptions) {
  const folder = createPrivateFolder();
  const path = join(folder.path, 'run.jsonl');
  const title = firstCharacters(command, 80);
  const { viewer, url } = await startViewer([new RotatingFile(path, title)], options, USUAL_PORT);
  process.env[VIEWER_VARIABLE] = path;
  console.error(`spanchain: the viewer is at ${url}`);

  const { stopped, release } = listenForStop();
  let wasStopped = false;
  void stopped.then(() => {
    wasStopped = true;
  });
  return {
    /** Keeps the viewer open after the command has ended, so that the user can read the run. */
    async stayOpen(): Promise<void> {
      await viewer.poll();
      if (wasStopped || viewer.isEmpty) return;
      console.error(`\nspanchain: the command has ended. The viewer stays at ${url} until you press Ctrl-C.`);
      await stopped;
    },
    close(): void {
      release();
      viewer.close();
      folder.remove();
    },
  };
}
