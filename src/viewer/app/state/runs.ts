import { batch, computed, signal } from '@preact/signals';
import type { PageUpdate } from '../../../runs/page/data.js';
import { RunData } from './run-data.js';

/** A new list after each update, since a run changes in place. */
export const runs = signal<readonly RunData[]>([]);
export const runIndex = signal(0);
export const connection = signal<'saved' | 'connecting' | 'live' | 'lost'>('saved');

/** The run that is shown. It is wrapped in an object so that each update counts as a change. */
export const shown = computed(() => ({ run: runs.value[runIndex.value] }));

export function receive(index: number, update: PageUpdate, isFirst: boolean): void {
  const list = [...runs.value];
  list[index] ??= new RunData();
  list[index].apply(update, isFirst);
  runs.value = list;
}

const RECONNECT_MILLISECONDS = 1000;

/** Follows the server. Each connection has a feed of its own, which starts with everything. */
export function connect(): void {
  const source = new EventSource('events');
  const seen = new Set<number>();
  source.onmessage = ({ data }) => {
    const { run, update }: { run: number; update: PageUpdate } = JSON.parse(data);
    // A large run takes seconds to arrive, and the page must not look empty or up to date until it has.
    batch(() => {
      connection.value = 'live';
      receive(run, update, !seen.has(run));
    });
    seen.add(run);
  };
  source.onerror = () => {
    connection.value = 'lost';
    // After some errors a browser never reconnects, so the page does all reconnecting itself.
    source.close();
    setTimeout(connect, RECONNECT_MILLISECONDS);
  };
}
