import { checkHooks } from '../../call/protocol/hooks.js';
import type { AnyMiddleware } from '../../core/middleware.js';
import { checkMiddleware } from '../../core/middleware.js';
import type { Hooks, ModelMiddleware } from '../../core/types.js';
import { callable, flag, invalid, knownOptions, list, nonBlank, optional, record } from '../../core/util/check.js';
import { shared } from '../../core/util/shared.js';
import {
  checkTelemetryOptions,
  METRICS_OPTIONS,
  type MetricsOptions,
  type TelemetryOptions,
  TRACING_OPTIONS,
  type TracingOptions,
} from '../../telemetry/options.js';
import type { Route } from '../../wire/routes.js';
import type { Format } from '../../wire/user-format.js';
import { routeOf } from '../../wire/user-format.js';

export interface InstrumentOptions extends TracingOptions, MetricsOptions {
  /** Runs on every model call, inside tracing and metrics. The first in the list is outermost. */
  middleware?: readonly ModelMiddleware[];
  hooks?: Hooks;
  /** Your own wire formats. They take precedence over the built-in ones. */
  formats?: readonly Format<never, never>[];
  /** The provider behind each of your own hosts: `{ 'llm.example.com': 'openai' }`. A host may include a port. */
  gateways?: Record<string, string>;
  /** A request whose URL contains one of these strings, or matches one of these patterns, passes untouched. */
  exclude?: readonly (string | RegExp)[];
  /**
   * Requests usage for OpenAI chat streams if the app has not, and hides the extra chunk from the app. Some compatible
   * servers reject such a request. Default: only for hosts that are known to accept it.
   */
  streamUsage?: boolean;
  /** Sends `traceparent`, and any other headers of the app's propagator, to the provider. Default: off. */
  propagate?: boolean;
}

/** The checked options of one `instrument` or `wrapFetch`. */
export interface Layer {
  readonly telemetry: TelemetryOptions;
  readonly middleware: readonly AnyMiddleware[];
  readonly routes: readonly Route[];
  readonly hooks: Hooks | undefined;
  readonly gateways: readonly (readonly [host: string, provider: string])[];
  readonly exclude: readonly (string | RegExp)[];
  readonly streamUsage: boolean | undefined;
  readonly propagate: boolean | undefined;
}

/** While there are no user formats, one fast URL check is enough to let most requests pass. */
export const ownFormats = shared('own-formats', () => ({ exist: false }));

const OWN_OPTIONS = ['middleware', 'hooks', 'formats', 'gateways', 'exclude', 'streamUsage', 'propagate'] as const;
const FORMAT_METHODS = ['readRequest', 'readResponse', 'readChunk', 'readError', 'writeError'] as const;
export const INSTRUMENT_OPTIONS = [...new Set([...OWN_OPTIONS, ...METRICS_OPTIONS, ...TRACING_OPTIONS])];

export function layerOf(owner: string, options: InstrumentOptions): Layer {
  knownOptions(owner, options, INSTRUMENT_OPTIONS);
  const {
    middleware = [],
    hooks,
    formats = [],
    gateways = {},
    exclude = [],
    streamUsage,
    propagate,
    ...telemetry
  } = options;
  checkTelemetryOptions(owner, telemetry);
  return {
    telemetry,
    middleware: checkMiddleware(`${owner}: middleware`, middleware),
    routes: list(`${owner}: formats`, formats).map((format, index) =>
      checkFormat(`${owner}: formats[${index}]`, format as Format),
    ),
    hooks: optional(checkHooks, `${owner}: hooks`, hooks),
    gateways: Object.entries(record(`${owner}: gateways`, gateways)).map(([host, provider]) => [
      hostOf(`${owner}: each key of gateways`, host),
      nonBlank(`${owner}: gateways[${JSON.stringify(host)}]`, provider).trim(),
    ]),
    exclude: list(`${owner}: exclude`, exclude).map((rule, index) =>
      rule instanceof RegExp ? rule : nonBlank(`${owner}: exclude[${index}]`, rule).trim().toLowerCase(),
    ),
    streamUsage: optional(flag, `${owner}: streamUsage`, streamUsage),
    propagate: optional(flag, `${owner}: propagate`, propagate),
  };
}

function checkFormat(name: string, format: Format): Route {
  const { route, provider, operation, readRequest, readResponse } = record(name, format);
  // A class instance may have extra fields, so only plain objects are checked for unknown options.
  if (format.constructor === Object) knownOptions(name, format, ['route', 'provider', 'operation', ...FORMAT_METHODS]);
  if (!(route instanceof RegExp) && !nonBlank(`${name}.route`, route).trim().startsWith('/')) {
    throw invalid(`${name}.route`, "the end of a path, such as '/v1/generate', or a pattern", route);
  }
  nonBlank(`${name}.provider`, provider);
  optional(nonBlank, `${name}.operation`, operation);
  callable(`${name}.readRequest`, readRequest);
  callable(`${name}.readResponse`, readResponse);
  for (const method of FORMAT_METHODS) optional(callable, `${name}.${method}`, format[method]);
  ownFormats.exist = true;
  return routeOf(format);
}

/** Accepts a base URL as well as a host, since people often paste one. */
function hostOf(name: string, typed: string): string {
  const url = typed.includes('://') ? typed : `https://${typed.trim()}`;
  if (!URL.canParse(url) || url.includes('*')) throw invalid(name, 'a host such as llm.example.com:8443', typed);
  return new URL(url).host;
}
