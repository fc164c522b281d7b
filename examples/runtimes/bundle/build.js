/* Builds two bundles, each of which runs without node_modules: node build.js <folder> */
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const [, , outdir = 'dist'] = process.argv;
const common = { entryPoints: [fileURLToPath(new URL('app.js', import.meta.url))], bundle: true, platform: 'node' };
// OpenTelemetry's packages are CommonJS, and an ES module has no `require`.
const banner = {
  js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
};

await build({ ...common, format: 'cjs', outfile: `${outdir}/app.cjs` });
await build({ ...common, format: 'esm', outfile: `${outdir}/app.mjs`, banner, minify: true });
