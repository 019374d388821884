import { MidframeError } from "./errors.js";

/** For encode(), which cannot wait: it starts the plan that it lacks, and a later call tells how that went. */
export class Prewarming {
  #isBusy = false;
  #failure?: unknown;

  encode(record: () => void, prepare: () => Promise<unknown>): void {
    try {
      record();
    } catch (error) {
      if (!(error instanceof MidframeError && error.code === "not-ready")) throw error;
      const failure = this.#failure;
      this.#failure = undefined;
      if (failure) throw failure;
      if (!this.#isBusy) void this.#start(prepare);
      throw error;
    }
  }

  async #start(prepare: () => Promise<unknown>): Promise<void> {
    this.#isBusy = true;
    // In a task of its own, since planning would otherwise hold up the frame that is being encoded.
    await new Promise((resolve) => setTimeout(resolve));
    try {
      await prepare();
    } catch (error) {
      this.#failure = error;
    }
    this.#isBusy = false;
  }
}
