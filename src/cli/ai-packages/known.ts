/** A line that the app must add for a package to be fully traced. */
export interface SetUp {
  /** Matches a call of the set-up function, but not its import. */
  pattern: RegExp;
  line: string;
  /** What is traced without the line. Undefined if everything is traced, and only middleware needs the line. */
  without?: string;
}

/** What `doctor` reports instead for versions older than `below`. */
export interface OldVersions {
  below: readonly [major: number, minor: number];
  /** Default: the usual text. */
  seen?: string;
  /** Some of its calls get no span, or no token counts. */
  isPartial?: boolean;
  /** It sends its requests with node:http, where no middleware runs. */
  bypassesFetch?: boolean;
}

export interface KnownPackage {
  seen: string;
  setUp?: SetUp;
  /** The oldest first. */
  old?: readonly OldVersions[];
  /** The client package that sends its requests. That package's version decides whether they go through our fetch. */
  client?: string;
}

const NOTHING = 'nothing is traced';
const UNREAD = 'are unread calls, with no tokens or cost';
const MODEL_CALLS = 'model calls';
const AGENTS = 'agents, tools and model calls';
const GRAPHS = { seen: 'agents, nodes, tools and model calls' };

const mcp = (peer: string): KnownPackage => ({
  seen: 'tool calls',
  setUp: { pattern: /\binstrumentMcp\s*[()]/, line: `instrumentMcp(${peer})`, without: NOTHING },
});

/** Frameworks first, then the clients of providers. */
export const KNOWN_PACKAGES: Record<string, KnownPackage> = {
  ai: {
    seen: `${AGENTS}, including calls through its default gateway`,
    old: [
      {
        below: [6, 0],
        isPartial: true,
        seen: 'model calls are traced, and agents and tools inferred. Their exact spans need version 6 or later',
      },
    ],
  },
  '@openai/agents': { seen: 'workflows, agents, tools and model calls' },
  '@openai/agents-core': { seen: 'workflows, agents, tools and model calls' },
  '@langchain/langgraph': GRAPHS,
  langchain: {
    seen: AGENTS,
    old: [
      {
        below: [1, 0],
        isPartial: true,
        seen: 'model calls and tools are traced, and agents inferred. Their exact spans need version 1 or later',
      },
    ],
  },
  '@langchain/core': { seen: 'model calls, and the tools that a graph runs' },
  '@mastra/core': {
    seen: 'workflows, steps, agents, tools and model calls',
    setUp: {
      pattern: /\bmastraBridge\s*[()]/,
      line: "`bridge: mastraBridge()`, from spanchain/mastra, in the config of Mastra's Observability",
      without: 'only model calls are traced',
    },
  },
  '@anthropic-ai/claude-agent-sdk': {
    seen: 'runs, subagents, tools and model calls',
    setUp: {
      pattern: /\binstrumentClaudeAgent\s*[()]/,
      line: 'instrumentClaudeAgent(query), from spanchain/claude-agent-sdk',
      without: NOTHING,
    },
  },
  '@modelcontextprotocol/sdk': mcp('clientOrServer'),
  '@modelcontextprotocol/client': mcp('client'),
  '@modelcontextprotocol/server': mcp('server'),

  openai: {
    seen: 'chat, responses, Realtime, completions, embeddings, images and audio',
    old: [
      { below: [4, 0], bypassesFetch: true, seen: 'chat, completions and embeddings' },
      { below: [5, 0], bypassesFetch: true },
    ],
  },
  '@anthropic-ai/sdk': {
    seen: 'messages',
    old: [
      { below: [0, 11], isPartial: true, seen: `its text completions ${UNREAD}. Messages need version 0.11 or later` },
      { below: [0, 50], bypassesFetch: true },
    ],
  },
  '@anthropic-ai/bedrock-sdk': { seen: 'messages' },
  '@google/genai': { seen: 'generateContent, interactions and embeddings' },
  '@google/generative-ai': { seen: 'generateContent' },
  '@aws-sdk/client-bedrock-runtime': {
    seen: 'Converse and InvokeModel',
    setUp: { pattern: /\binstrumentBedrock\s*[()]/, line: 'instrumentBedrock(client)' },
  },
  '@ai-sdk/gateway': { seen: 'language models, embeddings and reranking' },
  '@ai-sdk/amazon-bedrock': { seen: 'Converse and embeddings' },
  '@ai-sdk/openai': { seen: MODEL_CALLS },
  '@ai-sdk/anthropic': { seen: MODEL_CALLS },
  '@langchain/openai': { seen: MODEL_CALLS, client: 'openai' },
  '@langchain/anthropic': { seen: MODEL_CALLS, client: '@anthropic-ai/sdk' },
  ollama: {
    seen: 'chat, generate and embed. Its default export captures fetch on import, so middleware for that client needs --import spanchain/register',
  },
  'cohere-ai': {
    seen: 'v2 chat, embed and rerank',
    old: [
      {
        below: [7, 12],
        isPartial: true,
        seen: `its v1 chat and generate ${UNREAD}. v2 chat needs version 7.12 or later`,
      },
    ],
  },
  '@mistralai/mistralai': { seen: 'chat, agents and fill-in-the-middle' },
  'groq-sdk': { seen: 'chat', old: [{ below: [1, 0], bypassesFetch: true }] },
  voyageai: { seen: 'embeddings and rerank' },
};
