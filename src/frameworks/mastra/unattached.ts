/* Detects that Mastra is running without our bridge. */
import { shared } from '../../core/util/shared.js';

export const mastraSetUp = shared('mastra', () => ({ hasBridge: false }));

/** Mastra sets this as it loads. */
const MASTRA = Symbol.for('mastra.storage.runFenceContext');

export const MASTRA_NO_BRIDGE =
  'Mastra is loaded without mastraBridge(), so its model calls are traced without the spans of agents, tools and ' +
  'workflows. Give `new Mastra()` the option `observability: new Observability({ configs: { default: ' +
  "{ serviceName: 'app', bridge: mastraBridge() } } })`, with mastraBridge from spanchain/mastra.";
const MASTRA_UNSEEN =
  'an agent ran its tools without mastraBridge(), so they get no spans. Register the agent with the `new Mastra()` ' +
  'that has the bridge, and leave its sampling at `always`.';

/** The warning for a Mastra call that has no run around it. Undefined if Mastra is not loaded. */
export function mastraAdvice(): string | undefined {
  if (!(MASTRA in globalThis)) return undefined;
  return mastraSetUp.hasBridge ? MASTRA_UNSEEN : MASTRA_NO_BRIDGE;
}
