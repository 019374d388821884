// Spreads the making of an object over two tasks; src/runtime/planning_pause.h is the other side.
import type { Core } from "./core.js";

export class PlanningPause {
  readonly #handle: number;

  constructor(readonly core: Core) {
    this.#handle = core.call("web_pause_create");
  }

  /** Whether the latest call has stopped half way, so that the next goes on from there. */
  get isPaused(): boolean {
    return this.core.call("web_pause_is_paused", this.#handle) !== 0;
  }

  during<T>(make: () => T): T {
    this.core.call("web_pause_use", this.#handle);
    try {
      return make();
    } finally {
      this.core.call("web_pause_use", 0);
    }
  }

  /** The next call starts from the beginning. */
  clear(): void {
    this.core.call("web_pause_clear", this.#handle);
  }

  release(): void {
    this.core.call("web_pause_release", this.#handle);
  }
}
