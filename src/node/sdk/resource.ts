import { randomUUID } from 'node:crypto';
import { dirname, isAbsolute, parse } from 'node:path';
import {
  defaultResource,
  detectResources,
  envDetector,
  hostDetector,
  processDetector,
  type Resource,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import { guard } from '../../core/diagnostics.js';
import { packageAround } from '../packages.js';

/** Left out, because people pass keys on the command line. */
const FROM_COMMAND_LINE = ['process.command', 'process.command_args'];

/** The resource that describes this process. `OTEL_*` overrides what we detect, and `serviceName` overrides both. */
export function detectResource(serviceName?: string): Resource {
  // Skip async attributes such as the host id. They would make an export wait, which is impossible at exit.
  const detected = detectResources({ detectors: [hostDetector, processDetector] })
    .getRawAttributes()
    .filter(([key, value]) => typeof value !== 'object' && !FROM_COMMAND_LINE.includes(key));

  return defaultResource()
    .merge(
      resourceFromAttributes({
        ...Object.fromEntries(detected),
        'service.name': defaultServiceName(),
        'service.instance.id': randomUUID(),
      }),
    )
    .merge(detectResources({ detectors: [envDetector] }))
    .merge(serviceName ? resourceFromAttributes({ 'service.name': serviceName }) : null);
}

/** The name of the app's package, else of its script. */
function defaultServiceName(): string {
  const [, argument = ''] = process.argv;
  const script = isAbsolute(argument) ? argument : undefined;
  const folder = script && !script.includes('node_modules') ? dirname(script) : process.cwd();
  const app = guard("reading the app's package.json", () => packageAround(folder));
  return app?.name || (script ? parse(script).name : 'node');
}
