import { interpolate, type Target } from './dashboards.js';

export async function getJson<Body>(url: string, body?: object): Promise<Body> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(url, { ...post, signal: AbortSignal.timeout(10_000) }).catch((cause) => {
    throw new Error(`${new URL(url).origin} does not answer`, { cause });
  });
  if (!response.ok) throw new Error(`${url.split('?')[0]} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Body;
}

/** A dashboard's time range and variables. The times are whole seconds since 1970. */
export interface View {
  fromSeconds: number;
  toSeconds: number;
  stepSeconds: number;
  variables: { service: string; agent?: string; model?: string };
}

type Sample = [time: number, value: string];

interface Series {
  metric: Record<string, string>;
  value?: Sample;
  values?: Sample[];
}

/** Runs a panel's query as Grafana would, and gives the numbers that it would draw, by legend. */
export async function queryPrometheus(url: string, target: Target, view: View): Promise<Record<string, number[]>> {
  const { fromSeconds, toSeconds, stepSeconds, variables } = view;
  const windows = { __range: `${toSeconds - fromSeconds}s`, __interval: `${stepSeconds}s` };
  const query = interpolate(target.expr ?? '', { ...variables, ...windows });
  const [path, times] = target.instant
    ? ['query', `time=${toSeconds}`]
    : ['query_range', `start=${fromSeconds}&end=${toSeconds}&step=${stepSeconds}`];
  const { data } = await getJson<{ data: { result: Series[] } }>(
    `${url}/api/v1/${path}?${times}&${new URLSearchParams({ query })}`,
  );
  return Object.fromEntries(
    data.result.map(({ metric, value, values = value ? [value] : [] }) => [
      (target.legendFormat ?? '').replace(/{{(\w+)}}/g, (_, label) => metric[label] ?? ''),
      values.map(([, number]) => Number(number)).filter(Number.isFinite),
    ]),
  );
}

interface Tag {
  key: string;
  value: unknown;
}

export interface JaegerSpan {
  traceID: string;
  spanID: string;
  operationName: string;
  references: { spanID: string }[];
  tags: Tag[];
  logs: { fields: Tag[] }[];
}

/** The spans of each trace that Jaeger's search finds. */
export async function searchJaeger(url: string, parameters: Record<string, string>): Promise<JaegerSpan[][]> {
  const { data } = await getJson<{ data: { spans: JaegerSpan[] }[] | null }>(
    `${url}/api/traces?${new URLSearchParams(parameters)}`,
  );
  return (data ?? []).map(({ spans }) => spans);
}
