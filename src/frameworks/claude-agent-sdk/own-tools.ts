/* The tools of `createSdkMcpServer` run in this process. Each call carries its id, by which we find its span. */
import { shared } from '../../core/util/shared.js';
import { asObject, asText } from '../../wire/shared/json.js';
import type { Run } from '../bridge/run.js';
import { type Interceptor, interceptMessages, type McpServer } from '../mcp/intercept-messages.js';
import { tracedQuery } from './unattached.js';

/** One query's running tools, by tool call id. Ids can repeat across queries, as they do with scripted providers. */
export type RunningTools = Map<string | undefined, Run>;

const followed = shared('claude-servers', () => new WeakSet<McpServer>());

/** Runs each tool of these servers inside its span, so that the calls it makes nest there. */
export function followOwnTools(configs: Record<string, { instance?: McpServer } | undefined> = {}): void {
  for (const { instance: server } of Object.values(configs).map((config) => config ?? {})) {
    if (typeof server?.connect !== 'function' || followed.has(server)) continue;
    followed.add(server);
    interceptMessages(server, () => {
      const tools = tracedQuery.getStore();
      return tools && enterTools(tools);
    });
  }
}

function enterTools(tools: RunningTools): Interceptor {
  return (message, deliver) => {
    const id = asText(asObject(message.params?._meta)['claudecode/toolUseId']);
    if (id === undefined) return deliver();
    // The tool call can overtake the message that announces it, if both arrive in one read.
    if (!tools.has(id)) return void setImmediate(() => enter(tools.get(id), deliver));
    return enter(tools.get(id), deliver);
  };
}

function enter(run: Run | undefined, deliver: () => void): void {
  if (run) run.observation.enter(deliver);
  else deliver();
}
