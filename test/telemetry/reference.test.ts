import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { EVENT, EVENT_ATTRIBUTE } from '../../src/telemetry/events.js';
import { METRICS } from '../../src/telemetry/metrics/catalogue.js';
import { LATEST_METRICS } from '../../src/telemetry/metrics/latest-metrics.js';
import { ATTRIBUTE } from '../../src/telemetry/names.js';

const page = readFileSync(new URL('../../docs/reference/telemetry.md', import.meta.url), 'utf8');
const quotedIn = (text) => [...text.matchAll(/`([^`\n]+)`/g)].map(([, name]) => name);

it('has a true row for each metric of the catalogue', () => {
  const client = quotedIn(page.match(/\*client\* stands for .*?\. /s)[0]);
  const rows = page
    .split('\n')
    .map((line) => line.split(/ ?\| ?/).slice(1, -1))
    .filter(([, kind]) => kind === 'histogram' || kind === 'counter')
    .map(([name, kind, unit, description, attributes]) => ({
      name: quotedIn(name)[0],
      kind,
      unit: quotedIn(unit)[0],
      description,
      attributes: [...(attributes.startsWith('client') ? client : []), ...quotedIn(attributes)],
    }));
  expect(rows).toEqual(Object.values(METRICS).map(({ buckets, ...metric }) => metric));
});

it('names every attribute and event, and no other', () => {
  const names = [ATTRIBUTE, EVENT, EVENT_ATTRIBUTE].flatMap(Object.values);
  const known = new Set([...names, ...[METRICS, LATEST_METRICS].flatMap(Object.values).map(({ name }) => name)]);
  const documented = quotedIn(page).filter((name) => known.has(name) || /^(gen_ai|spanchain)\.[\w.]+$/.test(name));
  expect(new Set(documented)).toEqual(known);
});
