import { warnOnce } from '../../core/diagnostics.js';

/** An app with more such routes than this has been told enough. */
const MAX_WARNINGS = 20;
const routes = new Set<string>();

/** Says once that a request to a provider seems to run a model, and is not observed. */
export function warnOfUnknownRoute({ host, pathname }: URL, what = 'route'): void {
  // Ids and the names of models would make a new route of each request.
  const route = host + pathname.replace(/(?<=\/)(?!v\d)[^/:]*\d[^/:]*/g, '*');
  if (routes.size >= MAX_WARNINGS) return;
  routes.add(route);
  warnOnce(
    routes,
    `POST ${route} looks like a model call, but spanchain cannot read this ${what}, so it has no span, tokens or cost. ` +
      'Describe it with instrument({ formats }), or make the call in the handler of buildChain(). ' +
      'instrument({ exclude }) silences this.',
  );
}
