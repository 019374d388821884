import type { NetworkHost } from "../network_stages.js";

interface Held {
  notePending?(): void;
  destroy(): void;
}

/** Objects that are destroyed together, the last first. */
export class Holdings {
  readonly #held: Held[] = [];

  /** With a host, they are entered in its snapshot of resources. */
  constructor(private readonly host?: Pick<NetworkHost<unknown>, "count">) {}

  hold<T extends Held>(kind: string, bytes: number, object: T): T {
    const counted = this.host?.count(kind, bytes);
    this.holdUncounted({
      notePending: () => counted?.notePending(),
      destroy() {
        object.destroy();
        counted?.noteDestroyed();
      },
    });
    return object;
  }

  holdUncounted<T extends Held>(object: T): T {
    this.#held.push(object);
    return object;
  }

  notePending(): void {
    for (const held of this.#held) held.notePending?.();
  }

  destroy(): void {
    for (const held of this.#held.splice(0).reverse()) held.destroy();
  }
}
