import { bridgeAiSdk } from './ai-sdk/index.js';
import { watchForUnattached } from './bridge/unattached.js';
import { bridgeLangChain } from './langchain/index.js';
import { bridgeNext } from './next/index.js';
import { bridgeOpenAiAgents } from './openai-agents/index.js';

/**
 * Installs the hooks that need no code in the app, even if its frameworks are not loaded yet. Returns an undo function.
 */
export function installBridges(): () => void {
  const undos = [bridgeAiSdk(), bridgeOpenAiAgents(), bridgeLangChain(), bridgeNext(), watchForUnattached()];
  return () => {
    for (const undo of undos.splice(0)) undo();
  };
}
