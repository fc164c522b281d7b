import { connect } from 'node:net';
import { invalid, oneOf } from '../../core/util/check.js';
import { serverOf } from '../../core/util/server.js';
import { maskUrl } from '../../core/util/text.js';
import { httpStatusOf } from '../otel-internals/exporter-errors.js';
import { type Signal, variable } from '../settings/settings.js';

const PROTOCOLS = ['http/json', 'http/protobuf', 'grpc'] as const;
export const DEFAULT_PROTOCOL = PROTOCOLS[0];
/** The variables that gRPC takes a proxy from. The HTTP exporters use none. */
const GRPC_PROXIES = ['grpc_proxy', 'https_proxy', 'http_proxy'];

/** Where the standard `OTEL_*` variables send one signal. */
export interface OtlpEndpoint {
  signal: Signal;
  protocol: (typeof PROTOCOLS)[number];
  url: string;
  /** False for the default address. */
  configured: boolean;
}

/** The signal's own variable if that is set, else the common one. */
export function otlpVariable(signal: Signal, suffix: string): { name: string; text?: string; own: boolean } {
  const ownName = `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_${suffix}`;
  const name = variable(ownName) ? ownName : `OTEL_EXPORTER_OTLP_${suffix}`;
  return { name, text: variable(name), own: name === ownName };
}

export function endpointOf(signal: Signal): OtlpEndpoint {
  const chosen = otlpVariable(signal, 'PROTOCOL');
  const protocol = oneOf(
    chosen.name,
    (chosen.text?.toLowerCase() ?? DEFAULT_PROTOCOL) as OtlpEndpoint['protocol'],
    PROTOCOLS,
  );
  const grpc = protocol === 'grpc';

  const { name, text, own } = otlpVariable(signal, 'ENDPOINT');
  const base = text ?? `http://localhost:${grpc ? 4317 : 4318}`;
  // The exporter would silently ignore an invalid address and use the default. gRPC addresses need no scheme.
  if (!grpc && !(/^https?:\/\//i.test(base) && URL.canParse(base))) {
    throw invalid(name, 'a URL like http://host:4318', maskUrl(base));
  }
  const url = own || grpc ? base : `${base.replace(/\/$/, '')}/v1/${signal}`;
  return { signal, protocol, url, configured: text !== undefined };
}

/** Tries to connect, until `signal` aborts. Resolves to the error, or to null if it connected or cannot check. */
export function connectionError({ url, protocol }: OtlpEndpoint, signal: AbortSignal): Promise<string | null> {
  const address = url.includes('://') ? url : `https://${url}`;
  const proxied = protocol === 'grpc' && GRPC_PROXIES.some((name) => variable(name));
  // gRPC also takes addresses such as `unix:path` and `dns:///host`, which only it can resolve.
  if (proxied || !/^https?:/i.test(address) || url.startsWith('unix:') || !URL.canParse(address)) {
    return Promise.resolve(null);
  }
  const server = serverOf(new URL(address));

  return new Promise((resolve) => {
    const socket = connect({ port: server.port, host: server.address, signal });
    socket.on('error', (error) => resolve(reasonOf(error)));
    socket.once('connect', () => {
      socket.destroy();
      resolve(null);
    });
  });
}

/** A failed export or connection, in a few words. */
export function reasonOf(error: unknown): string {
  const fields = Object(error) as { code?: unknown; name?: string; message?: string };
  return httpStatusOf(fields) ?? (typeof fields.code === 'string' ? fields.code : (fields.message ?? String(error)));
}
