// The snapshot of what is held: the core's ledger, and what the package itself makes.
import type { Core } from "./core.js";
import type { CountedResource } from "./network_stages.js";
import { RESOURCE_INFO } from "./structs.js";

export interface ResourceTally {
  /** Created and not destroyed; this includes what is pending. */
  live: number;
  created: number;
  destroyed: number;
  /** Disposed of or evicted, and waiting for the GPU. */
  pending: number;
  peak: number;
  /** Of the live ones; 0 for kinds whose size only the browser knows. */
  bytes: number;
  /** Shared between objects, and so kept until Midframe itself is disposed of. */
  isShared: boolean;
}

export type Resources = Record<string, ResourceTally>;

export class Ledger {
  readonly #tallies: Resources = {};

  count(kind: string, bytes: number, isShared = false): CountedResource {
    const tally = this.#tallies[kind] ?? {
      live: 0,
      created: 0,
      destroyed: 0,
      pending: 0,
      peak: 0,
      bytes: 0,
      isShared,
    };
    this.#tallies[kind] = tally;
    tally.created += 1;
    tally.live += 1;
    tally.bytes += bytes;
    tally.peak = Math.max(tally.peak, tally.live);
    let pending = 0;
    return {
      notePending() {
        tally.pending += 1 - pending;
        pending = 1;
      },
      noteDestroyed() {
        tally.pending -= pending;
        tally.live -= 1;
        tally.destroyed += 1;
        tally.bytes -= bytes;
      },
    };
  }

  snapshot(): Resources {
    return structuredClone(this.#tallies);
  }
}

export function coreResources(core: Core, device: number): Resources {
  return core.withArguments((args) => {
    const count = args.allocate(4);
    core.check("mf_device_get_resources", device, 0, count);
    const blanks = Array.from({ length: core.number(count, "u32") }, () => ({}));
    const list = args.structs(RESOURCE_INFO, blanks);
    core.check("mf_device_get_resources", device, list, count);
    const entries = blanks.map((_, i): [string, ResourceTally] => {
      const info = RESOURCE_INFO.read(core.view, list + i * RESOURCE_INFO.bytes);
      const tally = {
        live: info.objectsLive,
        created: info.objectsCreated,
        destroyed: info.objectsDestroyed,
        pending: info.objectsPending,
        peak: info.objectsPeak,
        bytes: info.bytesLive,
        isShared: info.isShared !== 0,
      };
      return [core.text(info.kind), tally];
    });
    return Object.fromEntries(entries);
  });
}
