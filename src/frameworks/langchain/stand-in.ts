/*
 * Only some of LangChain's entry points set up its AsyncLocalStorage: `@langchain/langgraph` does, and its `/prebuilt`
 * and `/web` do not. We need one to offer our handler, so we supply a stand-in.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { STORAGE, type Storage, type Store, VARIABLES } from './storage.js';

/**
 * It carries context variables only. A real storage also hands a run's config down to the runnables inside it, and
 * that would change the app: a model that a tool calls would start to stream into the graph's output.
 */
export class StandIn implements Storage {
  readonly #storage = new AsyncLocalStorage<Store>();
  #wasAskedFor = false;
  #isUnused = false;

  /** The value of the global. The first read gets undefined, because the reader is usually about to set the storage. */
  read(): Storage | undefined {
    if (this.installRealStorage()) return this.#storage;
    this.#isUnused = this.#wasAskedFor;
    this.#wasAskedFor = true;
    return this.#isUnused ? this : undefined;
  }

  /**
   * LangChain uses a storage right after reading it, unless it was only checking whether to create one. In that case it
   * found our stand-in and created none, so we must install a real storage: `interrupt()` fails without one.
   */
  installRealStorage(): boolean {
    if (!this.#isUnused) return false;
    this.#isUnused = false;
    Reflect.set(globalThis, STORAGE, this.#storage);
    return true;
  }

  getStore(): Store | undefined {
    this.#isUnused = false;
    return this.#storage.getStore();
  }

  run(store: Store | undefined, callback: (...args: unknown[]) => unknown, ...args: unknown[]): unknown {
    this.#isUnused = false;
    return this.#storage.run({ [VARIABLES]: store?.[VARIABLES] }, callback, ...args);
  }
}
