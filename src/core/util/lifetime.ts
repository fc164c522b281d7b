/** Something that ends once, and notifies its listeners when it does. */
export class Lifetime {
  #listeners: (() => void)[] | undefined = [];

  get isOpen(): boolean {
    return this.#listeners !== undefined;
  }

  /** Calls `listener` at the end, or immediately if it has already ended. */
  onEnd(listener: () => void): void {
    if (this.#listeners) this.#listeners.push(listener);
    else listener();
  }

  end(): void {
    const listeners = this.#listeners ?? [];
    this.#listeners = undefined;
    for (const listener of listeners) listener();
  }
}
