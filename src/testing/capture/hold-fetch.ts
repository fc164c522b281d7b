/*
 * SDK clients capture the global `fetch` in their constructors, often at import time, before any capture starts. So we
 * install a wrapper now that captures can use later. Outside a capture, it passes every call through unchanged.
 */
import { createWrapper } from '../../adapters/fetch/wrapper.js';
import { wrappingOf } from '../../adapters/fetch/wrapping.js';

if (!wrappingOf(globalThis.fetch)) {
  globalThis.fetch = createWrapper({ fetch: globalThis.fetch, layers: [], global: false });
}
