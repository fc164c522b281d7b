// This file is CommonJS because only `require` is lazy, synchronous and visible to bundlers. The data takes 80 ms to
// load.
export = function loadPrices(): typeof import('@pydantic/genai-prices') {
  return require('@pydantic/genai-prices');
};
