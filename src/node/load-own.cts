// CommonJS for the reason that load-prices.cts is. `import()` would not do: `--require` allows no waiting.
export = {
  middleware: (): typeof import('./setting-middleware.js') => require('./setting-middleware.js'),
  printer: (): typeof import('./print/printer.js') => require('./print/printer.js'),
  redis: (): typeof import('./redis/index.js') => require('./redis/index.js'),
  save: (): typeof import('./save.js') => require('./save.js'),
  statsd: (): typeof import('./statsd/index.js') => require('./statsd/index.js'),
};
