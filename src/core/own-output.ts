/*
 * A failed write to stdout or stderr (say, to a pipe that `head` has closed) emits `error` on a stream that the app
 * owns. That event can end the process or trigger the app's listener, and our output must do neither. Adding our own
 * listener would hide the app's failed writes too. So we hide our failed writes from the stream.
 */

type Write = NodeJS.WriteStream['_write'];

const STDERR = 2;
const FULL_PIPE_PAUSE_MILLISECONDS = 5;

/** Runs `print`, and ignores errors from its synchronous writes to the named stream. */
export function ignoringWriteErrors(name: 'stdout' | 'stderr', print: () => void): void {
  const restore = intercept(name);
  try {
    print();
  } finally {
    restore?.();
  }
}

function intercept(name: 'stdout' | 'stderr'): (() => void) | undefined {
  try {
    const stream = process[name];
    if (name === 'stderr' && canBypassParentThread()) return replace(stream, 'write', writeToStderrFile);
    const write = stream._write.bind(stream);
    const forgiving: Write = (chunk, encoding, done) => {
      try {
        write(chunk, encoding, () => done());
      } catch {
        done();
      }
    };
    return replace(stream, '_write', forgiving);
  } catch {
    // This runtime has a console, but not Node's streams behind it.
    return undefined;
  }
}

function replace(target: object, method: string, value: unknown): () => void {
  const before = Object.getOwnPropertyDescriptor(target, method);
  Object.defineProperty(target, method, { value, configurable: true, writable: true });
  return () => void (before ? Object.defineProperty(target, method, before) : Reflect.deleteProperty(target, method));
}

/**
 * A worker thread's stderr is piped to its parent, where we cannot catch a failure, so we write to the file descriptor.
 * Windows terminals are the exception: they cannot close like a pipe, and need the stream for non-ASCII text.
 */
function canBypassParentThread(): boolean {
  if (process.getBuiltinModule?.('node:worker_threads')?.isMainThread !== false) return false;
  return process.platform !== 'win32' || !process.getBuiltinModule('node:tty').isatty(STDERR);
}

/** Writes straight to the process's stderr from any thread, and waits while a pipe is full. It never throws. */
export function writeToStderrFile(text: string | Uint8Array): true {
  for (let rest = Buffer.from(text); rest.length > 0; ) {
    try {
      rest = rest.subarray(process.getBuiltinModule('node:fs').writeSync(STDERR, rest));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') break;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, FULL_PIPE_PAUSE_MILLISECONDS);
    }
  }
  return true;
}
