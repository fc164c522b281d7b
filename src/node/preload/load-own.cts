// This file is CommonJS because only `require` is lazy, synchronous and visible to bundlers. `import()` would not work,
// because a `--require` preload cannot wait.
export = {
  middleware: (): typeof import('./setting-middleware.js') => require('./setting-middleware.js'),
  printer: (): typeof import('../output/printer.js') => require('../output/printer.js'),
  redis: (): typeof import('../stores/redis/index.js') => require('../stores/redis/index.js'),
  replay: (): typeof import('../replay/index.js') => require('../replay/index.js'),
  save: (): typeof import('../output/save/span-saver.js') => require('../output/save/span-saver.js'),
  statsd: (): typeof import('../statsd/index.js') => require('../statsd/index.js'),
};
