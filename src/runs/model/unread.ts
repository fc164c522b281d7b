import { ATTRIBUTE, UNREAD_SPAN } from '../../telemetry/names.js';
import { counted, whole } from '../format.js';
import { numberIn, type Span, textIn } from './span.js';

type Named = Pick<Span, 'name' | 'attributes'>;

/** Limits the memory of a long-running process. Calls to further routes are counted but not listed. */
const MAX_ROUTES = 1000;
const MAX_NAMED = 3;

/** Whether the span is a request that may be billed and that no wire format reads. */
export const isUnread = ({ attributes }: Pick<Span, 'attributes'>): boolean => attributes[ATTRIBUTE.unread] === true;

/** A request that the server refused was not billed. A request with no response may have been. */
export const mayBeBilled = ({ attributes }: Pick<Span, 'attributes'>): boolean =>
  (numberIn(attributes, ATTRIBUTE.statusCode) ?? 0) < 400;

/** As in `api.openai.com/v1/images/generations`. */
function routeOf({ name, attributes }: Named): string {
  const [host, route] = [textIn(attributes, ATTRIBUTE.serverAddress), textIn(attributes, ATTRIBUTE.route)];
  return host && route ? host + route : name.replace(`${UNREAD_SPAN} `, '');
}

export interface UnreadRoute {
  route: string;
  calls: number;
  /** How many of the calls got a 4xx or 5xx status. */
  refused: number;
}

/** Unread calls, by host and route. */
export class UnreadCalls {
  count = 0;
  /** The calls that the server did not refuse, which may therefore have cost money. */
  billable = 0;
  readonly #routes = new Map<string, UnreadRoute>();

  add(span: Named): void {
    this.count++;
    if (mayBeBilled(span)) this.billable++;
    const route = routeOf(span);
    const known = this.#routes.get(route) ?? { route, calls: 0, refused: 0 };
    known.calls++;
    if (!mayBeBilled(span)) known.refused++;
    if (this.#routes.size < MAX_ROUTES) this.#routes.set(route, known);
  }

  merge(other: UnreadCalls): void {
    this.count += other.count;
    this.billable += other.billable;
    for (const { route, calls, refused } of other.#routes.values()) {
      const known = this.#routes.get(route) ?? { route, calls: 0, refused: 0 };
      known.calls += calls;
      known.refused += refused;
      if (this.#routes.size < MAX_ROUTES) this.#routes.set(route, known);
    }
  }

  /** The busiest first. */
  routes(): UnreadRoute[] {
    return [...this.#routes.values()].sort((a, b) => b.calls - a.calls);
  }

  /** As in "2 unread calls to api.openai.com/v1/videos". Undefined if none can have been billed. */
  describeBillable(): string | undefined {
    if (this.billable === 0) return undefined;
    const routes = this.routes().flatMap(({ route, calls, refused }) => (calls > refused ? route : []));
    const more = routes.length > MAX_NAMED ? ` and ${whole(routes.length - MAX_NAMED)} more` : '';
    return `${counted(this.billable, 'unread call')} to ${routes.slice(0, MAX_NAMED).join(', ')}${more}`;
  }
}
