/*
 * Jest runs one test file after another in one process, each in a sandbox with its own globals and its own copy of
 * spanchain. But Node's modules and channels are shared, so one file's hooks there would see, and might refuse, the
 * requests of the files that follow it.
 */

/** Calls `listener` when Jest finishes the test file that this copy was loaded for. Returns an undo function. */
export function onTestFileEnd(listener: () => void): () => void {
  if (!process.env.JEST_WORKER_ID) return () => {};
  const realProcess: NodeJS.EventEmitter = process.getBuiltinModule('node:vm').runInThisContext('process');
  if (realProcess === process) return () => {};
  // Jest catches a file's uncaught errors with a listener from that file's sandbox, and removes it after the last hook.
  const onRemoval = (event: string, removed: unknown) => {
    if (event === 'uncaughtException' && removed instanceof Function) listener();
  };
  realProcess.on('removeListener', onRemoval);
  return () => void realProcess.off('removeListener', onRemoval);
}
