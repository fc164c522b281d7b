/* Takes OTLP and Sentry's envelopes, and adds up what each process has sent. */
import { gunzipSync } from 'node:zlib';
import protobuf from 'protobufjs';
import { MODEL } from '../workloads.js';
import { listen } from './listen.js';

const noTotals = () => ({ modelSpans: 0, inferredSpans: 0, tokens: 0, usd: 0, metricTokens: 0, metricUsd: 0 });

/** Each process sends to a path that starts with its own id. */
export async function startReceiver() {
  const totals = new Map();
  const totalsOf = (id) => totals.get(id) ?? totals.set(id, noTotals()).get(id);
  const server = await listen(({ url, headers }, sent, response) => {
    const body = headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
    const own = totalsOf(url.split('/')[1]);
    const isProtobuf = headers['content-type'] === 'application/x-protobuf';
    if (url.includes('/envelope/')) addEnvelope(own, body);
    else if (url.endsWith('/traces')) (isProtobuf ? addProtobufSpans : addJsonSpans)(own, body);
    else if (isProtobuf) own.hasTokenMetric ||= body.includes('gen_ai.client.token.usage');
    else setMetrics(own, body);
    response.end(isProtobuf ? '' : '{}');
  });
  return { ...server, totalsOf };
}

const numberIn = (value = {}) => Number(value.intValue ?? value.doubleValue ?? 0);

function addJsonSpans(totals, body) {
  const spans = JSON.parse(body)
    .resourceSpans.flatMap(({ scopeSpans }) => scopeSpans)
    .flatMap((scope) => scope.spans);
  for (const span of spans) {
    const attributes = Object.fromEntries(span.attributes.map(({ key, value }) => [key, value]));
    if (attributes['spanchain.inferred']) {
      totals.inferredSpans++;
      continue;
    }
    totals.modelSpans++;
    totals.tokens += numberIn(attributes['gen_ai.usage.input_tokens']);
    totals.tokens += numberIn(attributes['gen_ai.usage.output_tokens']);
    totals.usd += numberIn(attributes['spanchain.cost.usd']);
  }
}

/** The metrics are cumulative, so the last export has the totals. */
function setMetrics(totals, body) {
  const metrics = JSON.parse(body)
    .resourceMetrics.flatMap(({ scopeMetrics }) => scopeMetrics)
    .flatMap((scope) => scope.metrics);
  const sumOf = (name) =>
    metrics.find((metric) => metric.name === name)?.sum.dataPoints.reduce((sum, { asDouble }) => sum + asDouble, 0);
  totals.metricTokens = sumOf('spanchain.tokens');
  totals.metricUsd = sumOf('spanchain.cost');
}

/** The spans are field 2 of the scopes, which are field 2 of the resources, which are field 1 of the request. */
function addProtobufSpans(totals, body) {
  totals.modelSpans += fieldsOf(body, 1)
    .flatMap((resource) => fieldsOf(resource, 2))
    .flatMap((scope) => fieldsOf(scope, 2))
    .filter((span) => span.includes(MODEL)).length;
}

function fieldsOf(message, number) {
  const fields = [];
  for (const reader = protobuf.Reader.create(message); reader.pos < reader.len; ) {
    const tag = reader.uint32();
    if (tag >>> 3 === number) fields.push(reader.bytes());
    else reader.skipType(tag & 7);
  }
  return fields;
}

/** An envelope is lines of JSON. Sentry also sends a span for each HTTP request, which is not counted. */
function addEnvelope(totals, body) {
  const spans = body
    .toString()
    .split('\n')
    .flatMap((line) => (line && JSON.parse(line).items) || []);
  totals.modelSpans += spans.filter(({ attributes }) => attributes?.['gen_ai.usage.input_tokens']).length;
}
