/** The little that we need of the AWS SDK's own types. */

export interface HttpRequest {
  protocol?: string;
  hostname: string;
  port?: number;
  path: string;
  headers: Record<string, string>;
  body?: unknown;
}

export interface HttpResponse {
  statusCode: number;
  reason?: string;
  headers: Record<string, string>;
  body?: unknown;
}

export interface Arguments {
  request: HttpRequest;
}

export interface Result {
  response: HttpResponse;
  output?: Record<string, unknown>;
}

export type Handler = (args: Arguments) => Promise<Result>;

export interface Context {
  __smithy_context?: {
    abortSignal?: unknown;
    selectedHttpAuthScheme?: { identity?: { accessKeyId?: string; token?: string } };
  };
}

export interface RequestHandler {
  handle(request: HttpRequest, options?: { abortSignal?: unknown }): unknown;
}

export interface Client {
  config?: { requestHandler?: RequestHandler };
  middlewareStack?: { add?(middleware: (next: Handler, context: Context) => Handler, options: object): void };
}

/** A copy of the same class, because the SDK's middleware skip requests and responses of any other class. */
export function copyWith<T extends object>(original: T, fields: Partial<T>): T {
  return Object.assign(Object.create(Object.getPrototypeOf(original)), original, fields);
}

/** Without the pseudo-headers of HTTP/2, which `Headers` refuses. */
export function plainHeaders(headers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !name.startsWith(':')));
}
