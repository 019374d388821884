import type { NetworkHost, Size } from "../network_stages.js";
import { Holdings } from "./holdings.js";

interface Entry<T> {
  built: Promise<T>;
  holdings: Holdings;
  /** Resolves once the build and every use so far have ended, well or badly. */
  idle: Promise<unknown>;
}

/** Resolves when all have settled, and keeps none of their values alive. */
export async function settled(...promises: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(promises);
}

/** Keeps what was built for the most recently used sizes. */
export class ShapeCache<T> {
  /** The least recently used comes first. */
  readonly #entries = new Map<string, Entry<T>>();
  #retirements = Promise.resolve();

  /** What `build` puts in its holdings is destroyed after a failure too. */
  constructor(
    private readonly host: Omit<NetworkHost<unknown>, "createStages">,
    private readonly build: (size: Size, holdings: Holdings) => Promise<T>,
  ) {}

  /** Builds for `size` unless that has begun. What is built outlives `work`, even if it is evicted. */
  use<Result>(size: Size, work: (built: Promise<T>) => Promise<Result>): Promise<Result> {
    const key = `${size.width}x${size.height}`;
    const entry = this.#entries.get(key) ?? this.#startBuild(key, size);
    this.#entries.delete(key);
    this.#entries.set(key, entry);
    const result = work(entry.built);
    entry.idle = settled(entry.idle, result);
    return result;
  }

  /** Resolves once everything is destroyed. */
  clear(): Promise<void> {
    this.#shrinkTo(0);
    return this.#retirements;
  }

  #startBuild(key: string, size: Size): Entry<T> {
    const holdings = new Holdings(this.host);
    const built = this.build(size, holdings);
    // Only a success evicts, so a size that is refused costs no other its place.
    const idle = built.then(
      () => this.#shrinkTo(this.host.maxCachedPlans),
      () => {
        if (this.#entries.get(key)?.built === built) this.#entries.delete(key);
        holdings.destroy();
      },
    );
    return { built, holdings, idle };
  }

  #shrinkTo(count: number): void {
    for (const [key, entry] of this.#entries) {
      if (this.#entries.size <= count) return;
      this.#entries.delete(key);
      this.#retirements = settled(this.#retirements, this.#retire(entry));
    }
  }

  async #retire({ built, holdings, idle }: Entry<T>): Promise<void> {
    await settled(built);
    holdings.notePending();
    await idle;
    await settled(this.host.device.queue.onSubmittedWorkDone());
    holdings.destroy();
  }
}
