/* What `ui` and `run --ui` share. */
import open from 'open';
import type { RunSource } from '../viewer/server/file-reader.js';
import { Viewer } from '../viewer/server/viewer.js';
import { UsageError } from './command.js';
import type { ViewerOptions } from './viewer-options.js';

/** Without `--port`, it takes `usualPort` if that is free, so that an open page finds the viewer again. */
export async function startViewer(files: RunSource[], options: ViewerOptions, usualPort: number) {
  const viewer = new Viewer(files);
  const url = await viewer.listen(options.port ?? usualPort).catch((cause: NodeJS.ErrnoException) => {
    if (options.port === undefined) return viewer.listen(0);
    const reason = cause.code === 'EADDRINUSE' ? 'is in use' : `cannot be used (${cause.code})`;
    throw new UsageError(`port ${options.port} ${reason}. --port 0 takes a free one`, { cause });
  });
  // The address is printed as well, so nothing is lost where there is no browser.
  if (options.open && process.stderr.isTTY) {
    void open(url).then(
      (browser) => browser.on('error', () => {}),
      () => {},
    );
  }
  return { viewer, url };
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** `stopped` resolves at Ctrl-C or another request to stop. After `release`, those end the process as usual. */
export function listenForStop() {
  let onSignal = () => {};
  const stopped = new Promise<void>((resolve) => {
    onSignal = resolve;
  });
  for (const name of STOP_SIGNALS) process.on(name, onSignal);
  const release = () => {
    for (const name of STOP_SIGNALS) process.off(name, onSignal);
  };
  return { stopped, release };
}
