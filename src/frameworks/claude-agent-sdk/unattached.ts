/* Detects Claude Agent SDK queries that we do not trace. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { frameworkCheck } from '../../adapters/bridges.js';
import { warnOnce } from '../../core/diagnostics.js';
import { shared } from '../../core/util/shared.js';
import type { Run } from '../bridge/run.js';

/** Holds the map of a query's running tools while `instrumentClaudeAgent` starts that query. */
export const tracedQuery = shared('claude-query', () => new AsyncLocalStorage<Map<string | undefined, Run>>());

const CLAUDE_AGENT =
  'the Claude Agent SDK makes its model calls in a separate process, so this run is not traced. Call ' +
  'instrumentClaudeAgent(query), from spanchain/claude-agent-sdk, and use the function that it returns.';

/** Warns once if the SDK starts Claude Code outside `instrumentClaudeAgent`. Returns an undo function. */
export function watchForUntracedQuery(): () => void {
  // Not every runtime has the module.
  const processes = globalThis.process?.getBuiltinModule?.('node:diagnostics_channel')?.channel('child_process');
  processes?.subscribe(checkProcess);
  return () => processes?.unsubscribe(checkProcess);
}

/** The SDK sets this variable when it starts Claude Code. Node announces a process before its arguments are set. */
function checkProcess(message: unknown): void {
  if (!process.env.CLAUDE_AGENT_SDK_VERSION || tracedQuery.getStore()) return;
  queueMicrotask(() => {
    const args = (message as { process?: { spawnargs?: string[] } }).process?.spawnargs;
    if (args?.join(' ').includes('--input-format stream-json')) warnOnce(frameworkCheck, CLAUDE_AGENT);
  });
}
