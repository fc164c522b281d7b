import { ATTRIBUTE } from '../../telemetry/names.js';
import {
  isInferred,
  isMcpClient,
  isOurs,
  isTurn,
  modelOf,
  roleOf,
  type Span,
  textIn,
  toolOf,
  usageOf,
} from './span.js';

/** The SDK rounds a span's start down to the millisecond. */
export const ROUNDING_SECONDS = 0.001;
/** Each span is compared with at most this many spans that started during it. */
const MAX_CANDIDATES = 1000;

/** A model call, a tool call or an agent's run. */
export interface Call {
  span: Span;
  /** The nearest enclosing call. */
  around: Call | undefined;
  /** The nearest enclosing agent run. */
  agentRun: Span | undefined;
}

/** For each span that reports a call a second time, the span that it repeats. */
export type Repeats = Map<Span, Span>;

type Pair = [repeat: Span, original: Span];

/**
 * Finds the spans that report a call a second time, as when two instrumentations see it. The terminal, saved runs and
 * the matchers all use this to count calls.
 */
export function repeatsIn(calls: readonly Call[]): Repeats {
  const repeats: Repeats = new Map();
  for (const { span, around } of calls) {
    const role = roleOf(span);
    if (!around || role === 'agent' || roleOf(around.span) !== role) continue;
    const repeat = (role === 'model' ? repeatedModelCall : repeatedToolCall)(around.span, span);
    if (repeat) repeats.set(repeat, repeat === span ? around.span : span);
  }
  const spans = calls.map(({ span }) => span).filter((span) => roleOf(span) !== 'agent');
  for (const find of [withIdOfOurs, aroundOurModelCalls, withIdOfRealTool, aroundRealTools]) {
    const rest = spans.filter((span) => !repeats.has(span));
    for (const [repeat, original] of find(rest, repeats)) repeats.set(repeat, original);
  }
  return repeats;
}

/** Another instrumentation's spans that have the id of one of ours. */
const withIdOfOurs = (spans: readonly Span[]) =>
  pairedById(
    spans.filter((span) => !isInferred(span)),
    isOurs,
  );

const withIdOfRealTool = (spans: readonly Span[]) =>
  pairedById(
    spans.filter((span) => roleOf(span) === 'tool'),
    (span) => !isInferred(span),
  );

/** Pairs spans across traces. Some servers reuse ids, so the two spans must also overlap in time. */
function* pairedById(spans: readonly Span[], isOriginal: (span: Span) => boolean): Generator<Pair> {
  if (spans.every(isOriginal)) return;
  const [originals, others] = [new Map<string, Span>(), new Map<string, Span>()];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const id = textIn(span.attributes, ATTRIBUTE.responseId, ATTRIBUTE.toolCallId);
    if (!id) continue;
    const [own, opposite] = isOriginal(span) ? [originals, others] : [others, originals];
    const earlier = opposite.get(id);
    own.set(id, span);
    if (!earlier || earlier.end + ROUNDING_SECONDS < span.start) continue;
    yield isOriginal(span) ? [earlier, span] : [span, earlier];
  }
}

/** Some instrumentations give a model call no id, and a call that failed has none. Ours may be in another trace. */
function* aroundOurModelCalls(spans: readonly Span[], known: Repeats): Generator<Pair> {
  const models = spans.filter((span) => roleOf(span) === 'model');
  const theirs = models.filter((span) => !isOurs(span) && !(ATTRIBUTE.responseId in span.attributes));
  if (theirs.length === 0) return;
  const paired = new Set(known.values());
  const ours = () => models.filter((span) => isOurs(span) && !paired.has(span));
  for (const pair of pairedByTime(
    theirs.filter(hasUsage),
    ours(),
    (span) => `${usageOf(span).output} ${modelOf(span)}`,
  )) {
    paired.add(pair[1]);
    yield pair;
  }
  yield* pairedByTime(
    theirs.filter((span) => !hasUsage(span)),
    ours(),
    (span) => modelOf(span) ?? '',
  );
}

/** An inferred tool may also have a real span, as a call through an MCP client does. */
function aroundRealTools(spans: readonly Span[], known: Repeats): Iterable<Pair> {
  const tools = spans.filter((span) => roleOf(span) === 'tool');
  const paired = new Set(Array.from(known, ([repeat, original]) => isInferred(repeat) && original));
  const real = tools.filter((span) => !isInferred(span) && !paired.has(span));
  return pairedByTime(tools.filter(isInferred), real, toolOf);
}

/** Pairs each outer span with an inner span that has the same key and ran during it. No span is paired twice. */
function* pairedByTime(
  outers: readonly Span[],
  inners: readonly Span[],
  keyOf: (span: Span) => string,
): Generator<Pair> {
  if (outers.length === 0) return;
  const latestFirst = new Map<string, Span[]>();
  for (const span of inners.toSorted((a, b) => b.start - a.start)) {
    if (!latestFirst.get(keyOf(span))?.push(span)) latestFirst.set(keyOf(span), [span]);
  }
  for (const outer of outers.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const left = latestFirst.get(keyOf(outer)) ?? [];
    while ((left.at(-1)?.start ?? Infinity) < outer.start - ROUNDING_SECONDS) left.pop();
    const end = outer.end + ROUNDING_SECONDS;
    for (let back = 1; back <= MAX_CANDIDATES; back++) {
      const inner = left.at(-back);
      if (!inner || inner.start > end) break;
      if (inner.end > end) continue;
      left.splice(-back, 1);
      yield [outer, inner];
      break;
    }
  }
}

function hasUsage(span: Span): boolean {
  const { input, output } = usageOf(span);
  return input !== undefined || output !== undefined;
}

/**
 * Returns the duplicate of two nested model spans. Our own span is kept, or otherwise the inner one if it has the
 * usage. An embedding call inside a chat call is a separate call.
 */
function repeatedModelCall(outer: Span, inner: Span): Span | undefined {
  if (isTurn(outer) !== isTurn(inner)) return undefined;
  if (isOurs(outer) && isOurs(inner)) return hasUsage(outer) ? undefined : outer;
  if (isOurs(outer) || isOurs(inner)) return isOurs(outer) ? inner : outer;
  return hasUsage(inner) || !hasUsage(outer) ? outer : inner;
}

/** Between two of our own spans only MCP repeats a tool call, since a tool may well call itself. */
function repeatedToolCall(outer: Span, inner: Span): Span | undefined {
  if (isMcpClient(inner)) return inner;
  if (toolOf(outer) !== toolOf(inner)) return undefined;
  // The client's span may be a duplicate too, and the server's span must not be counted instead of it.
  if (isMcpClient(outer)) return inner;
  if (!isOurs(outer) || (isInferred(outer) && !isInferred(inner))) return outer;
  return !isOurs(inner) || ATTRIBUTE.mcpMethod in outer.attributes ? inner : undefined;
}
