import { invalid } from '../../core/util/check.js';
import type { Client, Context, Handler } from './smithy.js';
import { holdBackRetries, intercept, letAttemptsAbort } from './stack-middleware.js';

/**
 * Adds spans, metrics and middleware to a Bedrock runtime client, whose calls do not go through `fetch`. Returns the
 * client.
 *
 * @example
 * const bedrock = instrumentBedrock(new BedrockRuntimeClient({ region: 'us-east-1' }));
 */
export function instrumentBedrock<T extends object>(client: T): T {
  const { middlewareStack: stack, config } = (client ?? {}) as Client;
  if (typeof stack?.add !== 'function') {
    throw invalid('instrumentBedrock: the argument', 'a BedrockRuntimeClient', client);
  }
  // By this step the request is complete. The SDK's retries and signing come later.
  stack.add(callModel, { step: 'build', priority: 'low', name: 'spanchain', override: true });
  stack.add(holdBackRetries, { step: 'deserialize', priority: 'high', name: 'spanchainRetries', override: true });
  stack.add(intercept, { step: 'deserialize', priority: 'low', name: 'spanchainReply', override: true });
  if (config?.requestHandler) letAttemptsAbort(config.requestHandler);
  return client;
}

let command: Promise<typeof import('./command.js')> | undefined;

function callModel(next: Handler, context: Context): Handler {
  command ??= import('./command.js');
  const loading = command;
  return async (args) => (await loading).runCommand(next, context, args);
}
