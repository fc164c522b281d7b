import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { guard } from '../../core/diagnostics.js';

export interface Installed {
  name: string;
  version: string;
  /** What the app imports it as, which may be an alias. */
  specifier: string;
  /** The app's own package.json lists it. Otherwise it is a transitive dependency. */
  isDeclared: boolean;
  /** The ranges of its own dependencies. */
  dependencies: Record<string, unknown>;
}

interface Manifest {
  name?: string;
  version?: string;
  dependencies?: Record<string, unknown>;
  devDependencies?: object;
  optionalDependencies?: object;
}

/** The folder of the nearest package.json, or else `folder` itself. */
export function appRoot(folder: string): string {
  for (let each = folder; ; each = dirname(each)) {
    if (existsSync(join(each, 'package.json'))) return each;
    if (dirname(each) === each) return folder;
  }
}

/** The packages in `names` that an app in `root` can import, in that order. */
export function findInstalled(root: string, names: readonly string[]): Installed[] {
  const { dependencies, devDependencies, optionalDependencies } = manifestIn(root) ?? {};
  const declared = Object.keys({ ...dependencies, ...devDependencies, ...optionalDependencies });
  const places = createRequire(join(root, 'app.js')).resolve.paths('ai') ?? [];
  const found = [...new Set([...names, ...declared])].flatMap((specifier) => {
    const folder = places.map((modules) => join(modules, specifier)).find((path) => existsSync(path));
    const { name = '', version = 'unknown', dependencies: own } = (folder && manifestIn(folder)) || {};
    const isDeclared = declared.includes(specifier);
    return names.includes(name) ? [{ name, version, specifier, isDeclared, dependencies: { ...own } }] : [];
  });
  return found.sort((one, other) => names.indexOf(one.name) - names.indexOf(other.name));
}

function manifestIn(folder: string): Manifest | undefined {
  // The decoder drops a byte order mark, as npm does.
  const read = () => JSON.parse(new TextDecoder().decode(readFileSync(join(folder, 'package.json'))));
  return guard('reading a package.json', read) ?? undefined;
}
