import { Console } from 'node:console';
import { DiagLogLevel, diag, type TracerProvider } from '@opentelemetry/api';
import { ConsoleMetricExporter, type MetricReader, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { ConsoleSpanExporter, SimpleSpanProcessor, type SpanProcessor } from '@opentelemetry/sdk-trace';
import { registered } from '../../core/otel.js';
import { ignoringWriteErrors } from '../../core/own-output.js';
import { connectionError, DEFAULT_PROTOCOL, endpointOf, type OtlpEndpoint } from '../export/endpoint.js';
import { ExportQueue } from '../export/export-queue.js';
import type { Limits } from '../export/limits.js';
import { LossReport } from '../export/loss-report.js';
import { OtlpPipeline, type Pipeline } from '../export/otlp-pipeline.js';
import { standIn } from '../otel-internals/registry.js';
import { addWatcher, asProcessor, type SpanWatcher } from '../otel-internals/sdk-internals.js';
import { contentFilter } from '../other-libraries/content-filter.js';
import { keepGenkitOnOurSdk } from '../other-libraries/genkit.js';
import { BUNDLED } from '../packages.js';
import { lateSettingsWatcher } from '../settings/setting-warnings.js';
import { exportersOf, SIGNALS, type Signal, variable } from '../settings/settings.js';
import { waitFor } from '../ticks.js';
import type { MainThreadLink } from '../worker-threads/main-thread-link.js';
import { unlinkedWorkerWarning } from '../worker-threads/unlinked-warning.js';
import { WorkerPipeline } from '../worker-threads/worker-pipeline.js';
import { OpenSpans } from './open-spans.js';
import { detectResource } from './resource.js';
import type { SdkOptions } from './sdk-options.js';
import { startProviders } from './start-providers.js';

/** Once there is a tracer provider, Anthropic's SDK opens spans and sends `traceparent`, unless this variable is `false`. */
const ANTHROPIC_SWITCH = 'ANTHROPIC_OPEN_TELEMETRY';
const CONNECT_SECONDS = 1;

interface Provider {
  forceFlush(): Promise<void>;
  shutdown(): Promise<void>;
}

interface OwnSdkOptions extends SdkOptions {
  serviceName?: string;
  /** Whether spans are printed or saved. If so, they are needed even with no exporter, and a missing default collector is not reported. */
  watched: boolean;
  limits: Limits;
  /** In a worker thread, the connection to the main thread, which then does the exporting. */
  link: MainThreadLink | undefined;
  onAppTracing(provider: TracerProvider): void;
}

/** OpenTelemetry's SDK, for the signals that the app has no provider for. */
export class OwnSdk {
  readonly providers: readonly Provider[];
  /** Undefined in a worker thread whose telemetry the main thread exports. */
  readonly queue: ExportQueue | undefined;
  readonly #pipeline: Pipeline;
  readonly #report: LossReport;
  readonly #openSpans = new OpenSpans();
  /** The OTLP endpoints that NodeSDK exports to from this thread: in a bundle, or when Zipkin or Prometheus is also used. */
  readonly #direct: OtlpEndpoint[];
  #expectsDefaultCollector: boolean;

  constructor({
    serviceName,
    watched,
    limits,
    link,
    onAppTracing,
    sampler,
    views = [],
    spanProcessors: own = [],
  }: OwnSdkOptions) {
    const app = registered();
    const chosen = {
      traces: app.trace ? ['none'] : exportersOf('traces'),
      metrics: app.metrics ? ['none'] : exportersOf('metrics'),
    };
    const off = (signal: Signal) => chosen[signal].includes('none');
    const uses = (signal: Signal, name: string) => !off(signal) && chosen[signal].includes(name);
    // Only NodeSDK has Zipkin's and Prometheus's exporters, and it then makes all the exporters of that signal.
    const byNodeSdk = (signal: Signal) =>
      uses(signal, 'zipkin') || uses(signal, 'prometheus') || (BUNDLED && uses(signal, 'otlp'));
    const endpoints = SIGNALS.filter((signal) => uses(signal, 'otlp')).map(endpointOf);

    this.#expectsDefaultCollector = !watched && !app.trace;
    this.#report = new LossReport(endpoints, () => this.#expectsDefaultCollector);
    this.#direct = endpoints.filter(({ signal }) => byNodeSdk(signal));
    const queued = endpoints.filter(({ signal }) => !byNodeSdk(signal));
    const destination = { endpoints: queued, limits, env: { ...process.env } };
    if (link) this.#pipeline = new WorkerPipeline(link, destination, this.#expectsDefaultCollector);
    else {
      this.queue = new ExportQueue(destination, this.#report);
      this.#pipeline = new OtlpPipeline(this.queue);
    }

    const hasCollector = endpoints.some(({ configured }) => configured || this.#expectsDefaultCollector);
    const watchers = present<SpanWatcher>(
      this.#openSpans,
      lateSettingsWatcher(),
      !link && hasCollector && unlinkedWorkerWarning(),
    );
    const spanProcessors = present<SpanProcessor>(
      ...(app.trace ? [] : own),
      this.#pipeline.spanProcessor,
      uses('traces', 'console') && new SimpleSpanProcessor({ exporter: consoleExporter(new ConsoleSpanExporter()) }),
    );
    if (spanProcessors.length > 0 || (watched && !app.trace)) spanProcessors.push(...watchers.map(asProcessor));
    const metricReaders = present<MetricReader>(
      this.#pipeline.metricReader,
      uses('metrics', 'console') &&
        new PeriodicExportingMetricReader({ exporter: consoleExporter(new ConsoleMetricExporter()) }),
    );
    const configuration = {
      resource: detectResource(serviceName),
      sampler,
      views: [...views],
      spanProcessors: byNodeSdk('traces') ? undefined : spanProcessors,
      metricReaders: byNodeSdk('metrics') ? undefined : metricReaders,
    };
    const logLevel = variable('OTEL_LOG_LEVEL');
    const variables = {
      OTEL_LOG_LEVEL: '',
      OTEL_LOGS_EXPORTER: 'none',
      OTEL_TRACES_EXPORTER: chosen.traces.join(),
      OTEL_METRICS_EXPORTER: chosen.metrics.join(),
      OTEL_EXPORTER_OTLP_PROTOCOL: variable('OTEL_EXPORTER_OTLP_PROTOCOL')?.toLowerCase() ?? DEFAULT_PROTOCOL,
    };

    const { tracerProvider, meterProvider } = standIn(
      () => {
        if (logLevel) logToStderr(logLevel);
        withVariables(variables, () => startProviders(configuration));
      },
      (provider) => {
        this.#expectsDefaultCollector = false;
        if (silenceAnthropic) delete process.env[ANTHROPIC_SWITCH];
        onAppTracing(provider);
      },
    );
    this.providers = present<object>(tracerProvider, meterProvider) as Provider[];
    if (meterProvider && this.#pipeline instanceof WorkerPipeline) this.#pipeline.followMetrics(meterProvider);

    if (tracerProvider && byNodeSdk('traces'))
      for (const watcher of [...own, ...watchers]) addWatcher(tracerProvider, watcher);
    if (tracerProvider) {
      addWatcher(tracerProvider, contentFilter, { first: true });
      keepGenkitOnOurSdk();
    }
    const silenceAnthropic = tracerProvider && !variable(ANTHROPIC_SWITCH);
    if (silenceAnthropic) process.env[ANTHROPIC_SWITCH] = 'false';
  }

  /** Makes the providers export what they hold. */
  async export(): Promise<void> {
    if (await this.#canFlush()) await Promise.allSettled(this.providers.map((provider) => provider.forceFlush()));
  }

  async drain({ final }: { final: boolean }): Promise<void> {
    await this.#pipeline.drain({ final });
    if (final) this.#report.finish();
    else this.#report.say();
  }

  cancelOpenSpans(): void {
    this.#openSpans.cancelAll();
  }

  deliverNow(): void {
    const lost = this.#openSpans.takeUntracked();
    const reason = 'too many spans were open at exit';
    if (lost > 0) this.#report.add({ type: 'failed', signal: 'traces', cause: 'open', reason, lost });
    this.#pipeline.deliverNow();
    this.#report.finish();
  }

  async shutdown(): Promise<void> {
    if (await this.#canFlush()) await Promise.allSettled(this.providers.map((provider) => provider.shutdown()));
  }

  /** False if an exporter in this thread has no collector. Flushing it would hold the process for its retries. */
  async #canFlush(): Promise<boolean> {
    for (const endpoint of this.#direct) {
      const error = await waitFor(CONNECT_SECONDS, (signal) => connectionError(endpoint, signal));
      if (error === null) continue;
      const reason = error ?? `no connection within ${CONNECT_SECONDS} s`;
      this.#report.add({ type: 'failed', signal: endpoint.signal, cause: 'unreachable', reason, lost: 0 });
      return false;
    }
    return true;
  }
}

const present = <T>(...parts: (T | false | undefined)[]) => parts.filter((part): part is T => Boolean(part));

/** Keeps an exporter that prints on stdout from crashing the app when stdout has been closed. */
function consoleExporter<Exporter extends { export(...args: never[]): void }>(exporter: Exporter): Exporter {
  const print = exporter.export.bind(exporter);
  exporter.export = (...args) => ignoringWriteErrors('stdout', () => print(...args));
  return exporter;
}

/** NodeSDK's own logger writes to stdout, which belongs to the app. An MCP server sends its messages there. */
function logToStderr(level: string): void {
  const stderr = new Console(process.stderr);
  const error = (...parts: unknown[]) => ignoringWriteErrors('stderr', () => stderr.error(...parts));
  const logLevel = DiagLogLevel[level.toUpperCase() as keyof typeof DiagLogLevel] ?? DiagLogLevel.NONE;
  diag.setLogger({ error, warn: error, info: error, debug: error, verbose: error }, logLevel);
}

/** NodeSDK takes these choices only from the environment, so they are set for the call and then restored. */
function withVariables(variables: Record<string, string>, run: () => void): void {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    run();
  } finally {
    for (const name of Object.keys(variables)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  }
}
