import { LRUCache } from 'lru-cache';
import { attemptIn, type Observer } from '../../call/call.js';
import { Pipeline } from '../../call/pipeline.js';
import type { Scope } from '../../call/scope.js';
import { type AnyMiddleware, joinMiddleware } from '../../core/middleware.js';
import { type Server, serverOf } from '../../core/util/server.js';
import { loadExplain } from '../../telemetry/findings/loader.js';
import { metricsObserver } from '../../telemetry/metrics/observer.js';
import { spanObserver } from '../../telemetry/spans/span-observer.js';
import { type UnreadRequest, unreadObserverOf } from '../../telemetry/spans/unread-observer.js';
import type { WireFormat } from '../../wire/format.js';
import { providerOf } from '../../wire/providers.js';
import type { Route } from '../../wire/routes.js';
import { formatOf, mayBeModelCall } from '../../wire/routes.js';
import { mayBeBilled, routeTemplateOf } from '../../wire/unread-routes.js';
import { frameworkObserver } from '../bridges.js';
import { telemetryOf } from '../config/layers.js';
import { type Layer, ownFormats } from '../config/options.js';
import { abortObserver } from '../sdks/timeouts.js';
import { hasServedModel, isUnderModelBaseUrl } from '../unread/model-hosts.js';

/** What a URL tells us about a model call. */
export interface ModelEndpoint {
  readonly url: URL;
  readonly format: WireFormat;
  /** Undefined for a host that is neither a known provider nor a gateway. */
  readonly provider: string | undefined;
  readonly server: Server;
  /** True for a fallback target that has its own API key. */
  readonly hasOwnCredential?: boolean;
}

/** The combined configuration of some layers. It is computed once, not for each call. */
export class Plan {
  readonly layers: readonly Layer[];
  readonly pipeline: Pipeline;
  readonly unreadObserver: (request: UnreadRequest) => Observer;
  /** Undefined means that it depends on what the host is known to accept. */
  readonly streamUsage: boolean | undefined;
  readonly propagate: boolean;
  readonly #explains: boolean;
  readonly #routes: readonly Route[];
  readonly #gateways: Map<string, string>;
  readonly #exclude: (string | RegExp)[];
  readonly #endpoints = new LRUCache<string, ModelEndpoint | false>({ max: 256 });
  readonly #origins = new LRUCache<string, { origin: string; isProvider: boolean }>({ max: 256 });

  constructor(layers: readonly Layer[]) {
    const telemetry = telemetryOf(layers);
    this.layers = layers;
    this.#explains = telemetry.explain === true;
    this.pipeline = new Pipeline(
      [spanObserver(telemetry), metricsObserver(telemetry), frameworkObserver, abortObserver],
      layers.reduce<AnyMiddleware[]>((outer, layer) => joinMiddleware(outer, layer.middleware), []),
      [...new Set(layers.flatMap((layer) => layer.hooks ?? []))],
    );
    this.unreadObserver = unreadObserverOf(telemetry);
    this.#routes = layers.flatMap((layer) => layer.routes);
    this.streamUsage = layers.find((layer) => layer.streamUsage !== undefined)?.streamUsage;
    this.propagate = layers.find((layer) => layer.propagate !== undefined)?.propagate ?? false;
    this.#gateways = new Map(layers.flatMap((layer) => layer.gateways).reverse());
    this.#exclude = layers.flatMap((layer) => layer.exclude);
  }

  /**
   * A fast check that lets most other requests skip all further work. False only if the request is neither read nor
   * counted.
   */
  mayConcern(href: string): boolean {
    if (this.layers.length === 0) return false;
    if (ownFormats.exist || mayBeModelCall(href)) return true;
    const pathAt = href.indexOf('/', href.indexOf('//') + 2);
    const typed = pathAt < 0 ? href : href.slice(0, pathAt);
    let known = this.#origins.get(typed);
    if (!known) {
      const url = URL.parse(typed);
      known = { origin: url?.origin ?? '', isProvider: url !== null && this.providerAt(url) !== undefined };
      this.#origins.set(typed, known);
    }
    return known.isProvider || hasServedModel(known.origin);
  }

  excludes(url: URL): boolean {
    return this.#exclude.some((rule) => matches(url, rule));
  }

  /**
   * Describes a request that no format reads, if it goes to a model host and may be billed. If `headers` is omitted,
   * the host is known to be a model host. A request in an explicit chain's handler is counted by that chain instead.
   */
  unreadAt(
    href: string,
    method: UnreadRequest['method'],
    headers: (() => Headers) | undefined,
    scope: Scope,
  ): UnreadRequest | undefined {
    const url = URL.parse(href);
    if (!url || attemptIn(scope) || this.excludes(url)) return undefined;
    const provider = this.providerAt(url);
    const isModelHost = provider !== undefined || !headers || isUnderModelBaseUrl(url, headers);
    if (!isModelHost || !mayBeBilled(url, provider)) return undefined;
    return { method, host: url.host, server: serverOf(url), route: routeTemplateOf(url), provider };
  }

  /**
   * Undefined if the URL is excluded or is not a model route. A promise means that code is loading: ask again after it.
   */
  endpointOf(href: string): ModelEndpoint | Promise<unknown> | undefined {
    const endpoint = this.#endpoints.get(href) ?? this.#find(href);
    return (endpoint && this.#explains && loadExplain()) || endpoint || undefined;
  }

  #find(href: string): ModelEndpoint | Promise<unknown> | false {
    const url = URL.parse(href);
    if (!url || this.excludes(url)) return this.#keep(href, false);
    const format = formatOf(url, this.#routes);
    if (format instanceof Promise) return format;
    const server = serverOf(url);
    const provider = this.providerAt(url);
    return this.#keep(href, format ? { url, format, provider, server } : false);
  }

  providerAt(url: URL): string | undefined {
    const { hostname } = url;
    return this.#gateways.get(`${hostname}:${serverOf(url).port}`) ?? this.#gateways.get(hostname) ?? providerOf(url);
  }

  #keep(href: string, endpoint: ModelEndpoint | false): ModelEndpoint | false {
    this.#endpoints.set(href, endpoint);
    return endpoint;
  }
}

function matches({ href }: URL, rule: string | RegExp): boolean {
  return typeof rule === 'string' ? href.toLowerCase().includes(rule) : href.search(rule) >= 0;
}
