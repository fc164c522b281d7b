import { appRoot, findInstalled, type Installed } from './installed.js';
import { KNOWN_PACKAGES, type OldVersions, type SetUp } from './known.js';
import { importsOf, sourcesIn } from './sources.js';

export interface PackageFinding {
  /** `partial` means that the app uses the package and some of its calls are not traced. */
  kind: 'good' | 'partial' | 'plain';
  text: string;
}

/** The first file that imports each package, and the first file that contains each set-up line. */
type Places = Map<string | SetUp, string>;

/** Lists the AI packages of the app in `folder`, with what is traced for each and any missing set-up line. */
export function aiPackages(folder: string): PackageFinding[] {
  const root = appRoot(folder);
  const installed = findInstalled(root, Object.keys(KNOWN_PACKAGES));
  if (installed.length === 0)
    return [{ kind: 'plain', text: `No AI package that spanchain knows is installed in ${root}.` }];

  const setUps = installed.flatMap(({ name }) => KNOWN_PACKAGES[name]?.setUp ?? []);
  const places: Places = new Map();
  for (const { path, text } of sourcesIn(root)) {
    for (const found of [...importsOf(text), ...setUps.filter(({ pattern }) => pattern.test(text))]) {
      if (!places.has(found)) places.set(found, path);
    }
  }
  return installed.map((each) => describe(each, places));
}

function describe({ name, version, specifier, isDeclared, dependencies }: Installed, places: Places): PackageFinding {
  const { seen, setUp, client } = KNOWN_PACKAGES[name] ?? {};
  const title = `${name} ${version}${specifier === name ? '' : ` (as ${specifier})`}`;
  const importer = places.get(specifier);
  // The app need not set up a package that only another package uses.
  const kind = importer || isDeclared ? 'partial' : 'plain';
  const old = oldVersionOf(name, version);
  if (old?.isPartial) return { kind, text: `${title}: ${old.seen}` };
  const { bypassesFetch } = (client ? oldVersionOf(client, dependencies[client]) : old) ?? {};
  if (bypassesFetch)
    return { kind: 'good', text: `${title}: ${old?.seen ?? seen}. It uses node:http, so no middleware runs` };
  if (!setUp) return { kind: 'good', text: `${title}: ${seen}` };
  const place = places.get(setUp);
  if (place) return { kind: 'good', text: `${title}: ${seen}, set up in ${place}` };
  if (!setUp.without) return { kind: 'good', text: `${title}: ${seen}. Without ${setUp.line}, no middleware runs` };
  const use = importer ? `${importer} imports it` : 'No source file here imports it';
  return { kind, text: `${title}: ${setUp.without}. ${use}. For ${seen}, add ${setUp.line}` };
}

/** Takes a version, or a range such as `^4.77.0`. */
function oldVersionOf(name: string, version: unknown): OldVersions | undefined {
  const [major = Infinity, minor = 0] = String(version).match(/\d+/g)?.map(Number) ?? [];
  return KNOWN_PACKAGES[name]?.old?.find(({ below }) => (major - below[0] || minor - below[1]) < 0);
}
