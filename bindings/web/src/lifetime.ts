// The work of one object: in order, abortable, and all ended before the object is torn down.

import { MidframeError } from "./errors.js";
import { checkSignal } from "./fields.js";

/** Settles as `promise` does, or at once on an abort. */
export function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export class Lifetime {
  readonly #controller = new AbortController();
  readonly #children = new Set<Lifetime>();
  readonly #tasks = new Set<Promise<unknown>>();
  readonly #cleanups: (() => unknown)[] = [];
  #queue: Promise<unknown> = Promise.resolve();
  #disposal?: Promise<void>;

  constructor(
    readonly name: string,
    readonly parent?: Lifetime,
  ) {
    if (!parent) return;
    parent.check();
    parent.#children.add(this);
  }

  get isDisposed(): boolean {
    return this.#controller.signal.aborted;
  }

  check(): void {
    this.#controller.signal.throwIfAborted();
  }

  /** Cleanups run last first, once all tasks have ended. */
  onDispose(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  /** The task's signal also tells of a disposal, which waits for the task. */
  async run<T>(given: AbortSignal | undefined, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    checkSignal(given);
    const signal = given ? AbortSignal.any([given, this.#controller.signal]) : this.#controller.signal;
    signal.throwIfAborted();
    const running = task(signal);
    this.#tasks.add(running);
    try {
      return await running;
    } finally {
      this.#tasks.delete(running);
    }
  }

  /** As `run`, after the tasks that were queued before. */
  queue<T>(given: AbortSignal | undefined, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const before = this.#queue;
    const result = this.run(given, async (signal) => {
      await untilAborted(before, signal);
      signal.throwIfAborted();
      return task(signal);
    });
    this.#queue = Promise.allSettled([before, result]).then(() => undefined);
    return result;
  }

  /** As `run`, for the task that makes the object. Nothing is left of it after a failure or an abort. */
  async create<T>(given: AbortSignal | undefined, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    try {
      const made = await this.run(given, task);
      given?.throwIfAborted();
      this.check();
      return made;
    } catch (error) {
      await this.dispose();
      throw error;
    }
  }

  dispose(): Promise<void> {
    this.#disposal ??= this.#tearDown();
    return this.#disposal;
  }

  async #tearDown(): Promise<void> {
    this.#controller.abort(new MidframeError("disposed", `${this.name} has been disposed of`));
    await Promise.allSettled([...[...this.#children].map((child) => child.dispose()), ...this.#tasks]);
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
    if (this.parent) this.parent.#children.delete(this);
  }
}
