import { constants, copyFileSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { printable } from '../core/util/text.js';
import { type Command, HELP_OPTION, readingArguments, UsageError } from './command.js';

const PACKAGE_ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PARTS = ['docker-compose.yml', 'grafana', 'stack'];

const HELP = `Usage: spanchain stack <folder>

Writes a Docker Compose stack into the folder: the OpenTelemetry Collector,
Jaeger, Prometheus, and Grafana with its dashboards. It overwrites nothing.`;

export const stack: Command = async (args) => {
  const { values, positionals } = readingArguments(() =>
    parseArgs({ args, options: HELP_OPTION, allowPositionals: true }),
  );
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const [folder] = positionals;
  if (!folder || positionals.length > 1)
    throw new UsageError('stack needs one folder, as in: spanchain stack telemetry');

  const files = PARTS.flatMap(filesIn);
  const obstacles = new Set(files.flatMap((file) => obstacleTo(file, resolve(folder, file)) ?? []));
  if (obstacles.size > 0) {
    console.error(
      'spanchain: wrote nothing, because these paths already exist with other content. Move them, or name another folder.',
    );
    for (const path of obstacles) console.error(`  ${printable(path)}`);
    return 1;
  }

  const missing = files.filter((file) => !lstatSync(join(folder, file), { throwIfNoEntry: false }));
  for (const file of missing) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    copyFileSync(join(PACKAGE_ROOT, file), join(folder, file), constants.COPYFILE_EXCL);
  }
  console.log(`${missing.length > 0 ? 'Wrote the stack to' : 'The stack is already in'} ${printable(resolve(folder))}

In that folder:  docker compose up -d
Then your app:   node --import spanchain/register app.js
Traces:          http://localhost:16686
Dashboards:      http://localhost:3000`);
  return 0;
};

/** Paths from the package's root. */
function filesIn(part: string): string[] {
  const path = join(PACKAGE_ROOT, part);
  return statSync(path).isDirectory() ? readdirSync(path).flatMap((name) => filesIn(join(part, name))) : [part];
}

/** Returns the path that is in the way: a different file at `target`, or a file where a parent folder should be. */
function obstacleTo(file: string, target: string): string | undefined {
  const blocked = notAFolder(dirname(target));
  if (blocked) return blocked;
  const found = lstatSync(target, { throwIfNoEntry: false });
  const same = () => found?.isFile() && readFileSync(target).equals(readFileSync(join(PACKAGE_ROOT, file)));
  return !found || same() ? undefined : target;
}

function notAFolder(path: string): string | undefined {
  if (dirname(path) === path) return undefined;
  const above = notAFolder(dirname(path));
  if (above || !lstatSync(path, { throwIfNoEntry: false })) return above;
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ? undefined : path;
}
