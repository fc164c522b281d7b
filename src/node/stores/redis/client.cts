// Every bundle of the preload includes this file. Bundlers tolerate a missing optional package only inside a `try`.
function loadClient(): typeof import('@redis/client') {
  try {
    return require('@redis/client');
  } catch (cause) {
    if (!/Cannot find (?:module|package) .@redis\/client/.test(String(cause))) throw cause;
    const error = new Error('spanchain/redis needs the Redis client: npm install @redis/client', { cause });
    throw Object.assign(error, { code: 'ERR_MODULE_NOT_FOUND' });
  }
}

export = loadClient();
