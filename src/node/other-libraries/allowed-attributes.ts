/* What another library's AI span keeps without content capture. It is an allowlist, since names for content vary. */
import { ATTRIBUTE } from '../../telemetry/names.js';

/** Names, ids and states. */
const ALLOWED = new Set<string>([
  ...[ATTRIBUTE.operation, ATTRIBUTE.provider, ATTRIBUTE.requestModel, ATTRIBUTE.responseModel, ATTRIBUTE.responseId],
  ...[ATTRIBUTE.finishReasons, ATTRIBUTE.outputType, ATTRIBUTE.conversationId, ATTRIBUTE.dimensionCount],
  ...[ATTRIBUTE.agent, ATTRIBUTE.workflow, ATTRIBUTE.tool, ATTRIBUTE.toolCallId, ATTRIBUTE.toolType],
  ...[ATTRIBUTE.mcpMethod, ATTRIBUTE.mcpSession, ATTRIBUTE.mcpVersion, ATTRIBUTE.rpcRequestId],
  ...[ATTRIBUTE.serverAddress, ATTRIBUTE.serverPort, ATTRIBUTE.method, ATTRIBUTE.statusCode, ATTRIBUTE.errorType],
  ...['gen_ai.system', 'gen_ai.agent.id', 'gen_ai.agent.version', 'gen_ai.prompt.name', 'gen_ai.data_source.id'],
  ...['openai.response.service_tier', 'gen_ai.openai.response.service_tier'],
  ...['exception.type', 'rpc.response.status_code', 'network.transport', 'session.id', 'user.id'],
  // Strands
  ...['gen_ai.tool.status', 'gen_ai.agent.status', 'gen_ai.agent.node_type', 'agent_loop.cycle_id'],
  // Google ADK
  ...['gcp.vertex.agent.invocation_id', 'gcp.vertex.agent.session_id', 'gcp.vertex.agent.event_id'],
  ...['adk.workflow.name', 'adk.node.path', 'adk.node.run_id', 'adk.node.attempt', 'adk.node.status'],
  // Genkit
  ...['genkit:type', 'genkit:metadata:subtype', 'genkit:name', 'genkit:key', 'genkit:state', 'genkit:isRoot'],
  // The AI SDK
  ...['ai.operationId', 'ai.telemetry.functionId', 'ai.model.id', 'ai.model.provider'],
  ...['ai.response.id', 'ai.response.model', 'ai.response.finishReason', 'ai.toolCall.name', 'ai.toolCall.id'],
  // OpenInference and OpenLLMetry
  ...['openinference.span.kind', 'llm.provider', 'llm.system', 'llm.model_name', 'embedding.model_name'],
  ...['tool.name', 'agent.name', 'llm.request.type'],
  ...['traceloop.span.kind', 'traceloop.entity.name', 'traceloop.workflow.name'],
  // Langfuse, LangSmith and Mastra
  ...['langfuse.observation.type', 'langfuse.observation.model.name', 'langsmith.span.kind', 'mastra.span.type'],
]);

/** Counts, costs, times and settings. A number under any other name could be a tool's argument. */
const FIGURE =
  /^(gen_ai\.(usage|request|response|server)|ai\.(usage|settings|response)|llm\.(token_count|cost|usage))\./;

export function isAllowed(name: string, value: unknown): boolean {
  return ALLOWED.has(name) || ((typeof value === 'number' || typeof value === 'boolean') && FIGURE.test(name));
}
