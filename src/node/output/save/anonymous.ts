/* Saved runs get committed and attached to bug reports, so they must not identify the machine or its user. */
import { homedir, hostname, userInfo } from 'node:os';
import type { Attributes } from '@opentelemetry/api';
import { type Resource, resourceFromAttributes } from '@opentelemetry/resources';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { escapeRegExp } from '../../../core/util/text.js';
import { ATTRIBUTE, CONTENT_ATTRIBUTES } from '../../../telemetry/names.js';
import { isAiSpan } from '../../other-libraries/ai-spans.js';
import { isAllowed } from '../../other-libraries/allowed-attributes.js';

const ABOUT_MACHINE =
  /^(host\.(name|id|ip|mac)|net\.host\.(name|ip)|os\.description|process\.(owner|user|real_user|saved_user|command|executable|working_directory|title))/;
/** Captured content is needed for debugging, so it is not changed. */
const CONTENT = new Set<string>([...Object.values(CONTENT_ATTRIBUTES), ATTRIBUTE.promptTexts]);
/** The folders of a file that a stack trace names, outside the app's own folder and the home folder. */
const FOLDERS_IN_FRAME = /(?<=\(|at (?:async )?)(?:file:\/\/)?(?:\/|[A-Za-z]:\\)[^\n()]*[\\/](?=[^\\/\n]+:\d+)/g;

/** A container may have no entry for its user, and a folder may have been deleted. */
function orEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}

export class Anonymizer {
  readonly #resources = new WeakMap<Resource, Resource>();
  readonly #folders: [RegExp, string][];
  readonly #host = hostname();
  readonly #names: RegExp;

  constructor() {
    const folders = { '.': orEmpty(() => process.cwd()), '~': orEmpty(homedir) };
    this.#folders = Object.entries(folders)
      // A folder such as /app identifies nobody, and could also be a server's route.
      .filter(([, folder]) => folder.split(/[\\/]/).filter(Boolean).length > 1)
      .map(([short, folder]) => {
        const spellings = [folder, encodeURI(folder.replaceAll('\\', '/'))].map(escapeRegExp).join('|');
        return [new RegExp(`(?:file:///?)?(?:${spellings})(?![\\w.-])`, 'g'), short];
      });
    const names = [this.#host, orEmpty(() => userInfo().username)].filter(Boolean);
    this.#names = new RegExp(`(?<![a-z])(?:${names.map(escapeRegExp).join('|')})(?![a-z])`, 'i');
  }

  /** A view of the span. The span itself is not changed, since it is exported too. */
  of(span: ReadableSpan): ReadableSpan {
    const isContent = isAiSpan(span)
      ? (key: string, value: unknown) => !isAllowed(key, value) && !/^(exception|code)\./.test(key)
      : (key: string) => CONTENT.has(key);
    const { status } = span;
    const fields = {
      name: this.#text(span.name),
      resource: this.#resource(span.resource),
      attributes: this.#attributes(span.attributes, isContent),
      events: span.events.map((event) => ({
        ...event,
        name: this.#text(event.name),
        attributes: this.#attributes(event.attributes, isContent),
      })),
      links: span.links.map((link) => ({ ...link, attributes: this.#attributes(link.attributes) })),
      status: { ...status, message: status.message && this.#text(status.message) },
    };
    return Object.create(span, Object.getOwnPropertyDescriptors(fields));
  }

  #resource(resource: Resource): Resource {
    const known = this.#resources.get(resource);
    if (known) return known;
    // The official images of Node run as the user `node`, which is also in the name of the runtime.
    const isKept = ([key, value]: [string, unknown]) =>
      /^(service\.name$|telemetry\.|process\.runtime\.)/.test(key) || !this.#names.test(String(value));
    const attributes = Object.fromEntries(Object.entries(this.#attributes(resource.attributes)).filter(isKept));
    const anonymous = resourceFromAttributes(attributes, { schemaUrl: resource.schemaUrl });
    this.#resources.set(resource, anonymous);
    return anonymous;
  }

  #attributes(all: Attributes = {}, isContent?: (key: string, value: unknown) => boolean): Attributes {
    const kept: Attributes = {};
    for (const [key, value] of Object.entries(all)) {
      if (ABOUT_MACHINE.test(key)) continue;
      if (isContent?.(key, value)) kept[key] = value;
      else if (Array.isArray(value))
        kept[key] = value.map((item) => (typeof item === 'string' ? this.#text(item) : item)) as typeof value;
      else if (typeof value !== 'string') kept[key] = value;
      else if (key === 'exception.stacktrace') kept[key] = this.#text(value).replace(FOLDERS_IN_FRAME, '…/');
      else kept[key] = value === this.#host && /address|host|peer/.test(key) ? 'localhost' : this.#text(value);
    }
    return kept;
  }

  #text(text: string): string {
    return this.#folders.reduce((result, [folder, short]) => result.replace(folder, short), text);
  }
}
