/*
 * A request with `background: true` is answered before the model has run, and its usage comes in a later poll. The span
 * and the metrics of the call that started the job wait for that poll, so that the usage counts once, and under that call.
 */
import { type Context, trace } from '@opentelemetry/api';
import { type Abandonable, track, untrack } from '../../call/abandon.js';
import type { Attempt } from '../../call/call.js';
import type { Report } from '../../call/report.js';
import { guard } from '../../core/diagnostics.js';
import type { Lifetime } from '../../core/util/lifetime.js';
import { shared } from '../../core/util/shared.js';
import { decodeReply } from './reply/reply.js';
import { downloadBody } from './reply/whole-body.js';
import type { ModelRequest } from './request/request.js';
import { StreamFollower } from './stream/follower.js';

/** The jobs that we have not seen end, by their polling URL. */
const jobs = shared('background-jobs', () => new Map<string, Job>());

/** Past this many, the oldest job's call ends without its usage. */
const MAX_JOBS = 10_000;

class Job implements Abandonable {
  idleSweeps: number | undefined = 0;
  readonly owner: object | undefined;
  readonly attempt: Attempt;
  readonly #url: string;
  readonly #work: Lifetime;

  constructor(url: string, attempt: Attempt, work: Lifetime) {
    this.owner = attempt.call.scope.capture;
    this.attempt = attempt;
    this.#url = url;
    this.#work = work;
    jobs.get(url)?.abandon();
    if (jobs.size >= MAX_JOBS) jobs.values().next().value?.abandon();
    jobs.set(url, this);
    track(this);
  }

  /** The app gets the same bytes, in a new response. */
  follow(poll: Response): Response {
    if (!poll.ok || !poll.body) return poll;
    this.idleSweeps = undefined;
    const onError = () => (this.idleSweeps = 0);
    const onEnd = (content: unknown) => {
      this.idleSweeps = 0;
      guard('reading a poll', () => this.#read(poll, content));
    };
    return downloadBody(poll, onEnd, onError);
  }

  #read({ status, headers }: Response, content: unknown): void {
    const request = this.attempt.request as ModelRequest;
    const header = (name: string) => headers.get(name) ?? undefined;
    let report: Report | undefined;
    let hasFailed = false;
    if (typeof content === 'string' && header('content-type')?.includes('event-stream')) {
      const follower = new StreamFollower(request, false, undefined);
      follower.feed(`${content}\n\n`);
      [report, hasFailed] = [follower.summary(), follower.isOver];
    } else {
      const { response, failure } = decodeReply(request.endpoint.format, status, header, content);
      [report, hasFailed] = [response, failure !== undefined];
    }
    if (!report || !(hasFailed || report.finishReason) || !this.#work.isOpen) return;
    this.attempt.receiveLateReport(report);
    this.abandon();
  }

  abandon(): void {
    if (jobs.get(this.#url) === this) jobs.delete(this.#url);
    untrack(this);
    this.#work.end();
  }
}

/** Called when the request is sent. */
export function awaitJobOf(attempt: Attempt): void {
  const work = attempt.call.addBackgroundWork();
  attempt.onEnd(() => {
    const { id, finishReason } = attempt.report() ?? {};
    const { origin, pathname } = (attempt.request as ModelRequest).url;
    // The job keeps running even if its stream breaks or is abandoned.
    if (id && !finishReason) new Job(`${origin}${pathname.replace(/\/$/, '')}/${id}`, attempt, work);
    else work.end();
  });
}

export const hasJobs = (): boolean => jobs.size > 0;

/** Sends a request, and observes the response if it polls or cancels a job that a call is waiting for. */
export function sendPoll(href: string, send: () => Promise<Response>): Promise<Response> | undefined {
  const url = URL.parse(href);
  const job = url && jobs.get(url.origin + url.pathname.replace(/(?:[/:]cancel)?\/?$/, ''));
  return job ? send().then((poll) => guard('reading a poll', () => job.follow(poll)) ?? poll) : undefined;
}

/** Called before a serverless function is frozen. Jobs in other traces belong to other requests, and keep waiting. */
export function endJobs(active: Context): void {
  const traceId = trace.getSpanContext(active)?.traceId;
  for (const job of [...jobs.values()]) {
    const { span } = job.attempt.call.telemetry;
    if (!traceId || span?.spanContext().traceId === traceId) job.abandon();
  }
}
