import { attemptIn } from '../../call/call.js';
import { currentScope, type Scope } from '../../call/scope.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import { installedLayers } from '../config/layers.js';
import type { Layer } from '../config/options.js';
import { fetchUnread } from '../unread/unread-fetch.js';
import type { FetchAdapter } from './adapter.js';
import { hasJobs, sendPoll } from './background-jobs.js';
import { fetchModel } from './fetch-model.js';
import { Plan } from './plan.js';
import { type Fetch, type FetchArguments, ModelRequest, readBody, snapshotOf } from './request/request.js';
import { WRAPPING, type Wrapping, wrappingOf } from './wrapping.js';

export function createWrapper(wrapping: Wrapping): Fetch {
  const inner = withoutBareWrapper(wrapping.fetch);
  const planIn = planner(wrapping);

  const wrapper = function fetch(...args: FetchArguments): Promise<Response> {
    const poll = hasJobs() && sendPoll(hrefOf(args), () => inner(...args));
    if (poll) return poll;
    if (!isPost(args)) return inner(...args);
    const [, init] = args;
    const href = hrefOf(args);
    const scope = currentScope();
    const plan = planIn(scope);
    if (!plan.mayConcern(href)) return inner(...args);
    const endpoint = plan.endpointOf(href);
    if (!endpoint) return fetchUnread(inner, href, args, plan, scope);
    if (endpoint instanceof Promise) {
      const snapshot = snapshotOf(args);
      const withoutFormat = (fault: unknown) => {
        warnOnce(planner, `could not load a wire format, so its calls are not read: ${errorMessage(fault)}`);
        return fetchUnread(inner, href, snapshot, plan, scope);
      };
      return endpoint.then(() => wrapper(...snapshot), withoutFormat);
    }

    const send = (sent: FetchArguments, text: string | undefined) => {
      const request = guard('reading a request', () => ModelRequest.recognise(endpoint, sent, text));
      return request ? fetchModel(inner, request, plan, scope) : fetchUnread(inner, href, sent, plan, scope);
    };
    return typeof init?.body === 'string'
      ? send(args, init.body)
      : readBody(args, endpoint.format).then((read) => send(...read));
  };
  // Keeps a mock's methods, and the properties that frameworks set on a fetch they have patched.
  Object.assign(wrapper, inner);
  return Object.defineProperty(wrapper, WRAPPING, { value: { of: wrapper, wrapping } });
}

export function wrapGlobalFetch(): void {
  const { fetch } = globalThis;
  if (!wrappingOf(fetch)?.global) globalThis.fetch = createWrapper({ fetch, layers: [], global: true });
}

/** The test kit's wrapper has no layers of its own. A wrapper around it does the same job, so it can be skipped. */
function withoutBareWrapper(fetch: Fetch): Fetch {
  const wrapping = wrappingOf(fetch);
  return wrapping && !wrapping.global && wrapping.layers.length === 0 ? wrapping.fetch : fetch;
}

function withCapture(plan: Plan, { capture }: Scope): Plan {
  return capture ? new Plan([...plan.layers, capture.layer as Layer]) : plan;
}

function hrefOf([input]: FetchArguments): string {
  return typeof input === 'string' ? input : ((input as Request | undefined)?.url ?? String(input));
}

function isPost([input, init]: FetchArguments): boolean {
  const method = init?.method ?? (input as Request | undefined)?.method;
  return method !== undefined && String(method).toUpperCase() === 'POST';
}

/** Returns a function that gives the plan for a call in a scope. */
export function planner({ layers, global }: Omit<Wrapping, 'fetch'>): (scope: Scope) => Plan {
  let last: { installed: readonly Layer[]; plan: Plan } | undefined;
  return (scope) => {
    const installed = installedLayers();
    if (last?.installed !== installed)
      last = { installed, plan: new Plan(global ? [...layers, ...installed] : layers) };
    return withoutLayersAround(withCapture(last.plan, scope), scope);
  };
}

/** If another library's wrapper sits between two of ours, we see the call twice. Each layer must still run once. */
function withoutLayersAround(plan: Plan, scope: Scope): Plan {
  const applied = (attemptIn(scope)?.call.adapter as Partial<FetchAdapter> | undefined)?.plan?.layers;
  if (!applied) return plan;
  const left = plan.layers.filter((layer) => !applied.includes(layer));
  return left.length === plan.layers.length ? plan : new Plan(left);
}
