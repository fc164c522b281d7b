/* Applies `captureContent` and `redact` to other libraries' AI spans, since starting our SDK is what turns those on. */
import type { Attributes } from '@opentelemetry/api';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { appWide } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { readCaptureVariable } from '../../telemetry/content/capture-variable.js';
import type { TracingOptions } from '../../telemetry/options.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';
import { isAiSpan } from './ai-spans.js';
import { isAllowed } from './allowed-attributes.js';
import { redactText, redactValue } from './redact-value.js';

type Fields = Pick<ReadableSpan, 'name' | 'attributes' | 'events' | 'links' | 'status'>;

/** A few words, as in `invoke_agent Travel Planner` or `openai/gpt-4o`, and not a sentence or JSON. */
const LABEL = /^[\p{L}\p{N}_.:/@()#[\]-]{1,100}(?: [\p{L}\p{N}_.:/@()#[\]-]{1,100}){0,3}$/u;

const alreadyFiltered = new WeakSet<ReadableSpan>();

/**
 * The span as spanchain may save or print it. The original is not changed, because it may belong to the app's provider.
 */
export function filtered(span: ReadableSpan): ReadableSpan {
  const fields = filteredFields(span);
  return fields ? Object.create(span, fields) : span;
}

/** The first processor of spanchain's own SDK. It changes the span itself, so that no exporter or processor gets the content. */
export const contentFilter: SpanWatcher = {
  onEnd(span) {
    const fields = filteredFields(span);
    if (fields) alreadyFiltered.add(Object.defineProperties(span, fields));
  },
};

function filteredFields(span: ReadableSpan): PropertyDescriptorMap | undefined {
  if (!isAiSpan(span) || alreadyFiltered.has(span)) return undefined;
  const { captureContent, redact } = appWide.options as TracingOptions;
  // A `captureContent` function does not apply: it decides per call, and one framework span may hold many calls'
  // content.
  if ((captureContent ?? readCaptureVariable().on) !== true)
    return Object.getOwnPropertyDescriptors(withoutContent(span));
  if (!redact) return undefined;
  const fields = guard("redacting another library's span", () => redacted(span, redact)) ?? withoutContent(span);
  return Object.getOwnPropertyDescriptors(fields);
}

function withoutContent({ name, attributes, events, links, status }: ReadableSpan): Fields {
  const allowed = (all: Attributes = {}) =>
    Object.fromEntries(Object.entries(all).filter(([key, value]) => isAllowed(key, value)));
  const kept = allowed(attributes);
  return {
    name: nameWithoutContent(name, kept),
    attributes: kept,
    events: events.flatMap((event) => {
      if (isOurEvent(event)) return event;
      return event.name === 'exception' ? { ...event, attributes: allowed(event.attributes) } : [];
    }),
    links: links.map((link) => ({ ...link, attributes: allowed(link.attributes) })),
    status: { code: status.code },
  };
}

/** A longer name is kept only if an allowed attribute has the same value, as for an agent with a long name. */
function nameWithoutContent(name: string, allowed: Attributes): string {
  const [first = '', ...rest] = name.split(' ');
  if (LABEL.test(name) || Object.values(allowed).some((value) => value === name || value === rest.join(' ')))
    return name;
  return /^[a-z][\w.:-]{0,99}$/.test(first) ? first : 'span';
}

function redacted({ name, attributes, events, links, status }: ReadableSpan, redact: (text: string) => string): Fields {
  const each = (all: Attributes = {}) =>
    Object.fromEntries(
      Object.entries(all).map(([key, value]) => [key, isAllowed(key, value) ? value : redactValue(value, redact)]),
    );
  return {
    name: nameWithoutContent(name, {}) === name ? name : redactText(name, redact),
    attributes: each(attributes),
    events: events.map((event) => {
      if (isOurEvent(event)) return event;
      const isStandard = event.name === 'exception' || event.name.startsWith('gen_ai.');
      return {
        ...event,
        name: isStandard ? event.name : redactText(event.name, redact),
        attributes: each(event.attributes),
      };
    }),
    links: links.map((link) => ({ ...link, attributes: each(link.attributes) })),
    status: { code: status.code, message: status.message && redactText(status.message, redact) },
  };
}

/** `emit` puts an event on the active span, whoever started that. */
const isOurEvent = ({ name }: { name: string }) => name.startsWith('spanchain.');
