import { type ErrorCode, MidframeError } from "../errors.js";
import { untilAborted } from "../lifetime.js";
import type { NetworkHost, NetworkStages, Size } from "../network_stages.js";
import type { MLContext } from "./api.js";
import {
  createCopyExchange,
  createInteropExchange,
  type Exchange,
  type ExchangeKind,
  type ExchangeParts,
} from "./exchanges.js";
import { buildGraph } from "./graph.js";
import { Holdings } from "./holdings.js";
import { completeOptions, type WebnnOptions } from "./options.js";
import { openContext, type WebnnProbe } from "./probe.js";
import { ShapeCache, settled } from "./shape_cache.js";

export type { WebnnOptions };

type ExchangeChoice = Required<WebnnOptions>["exchange"];

interface Network<Job> {
  stages: NetworkStages<Job>;
  exchange: Exchange;
}

function findObstacle(probe: WebnnProbe, exchange: ExchangeChoice): string | undefined {
  const { availability, fp16Convolution, interop } = probe;
  if (!availability.supported) return `WebNN is unavailable: ${availability.reason}`;
  if (!fp16Convolution.supported) return `WebNN has no fp16 convolution: ${fp16Convolution.reason}`;
  return exchange === "interop" && !interop.supported ? `WebNN has no interop: ${interop.reason}` : undefined;
}

/** Runs the denoiser's main network through WebNN, between stages that stay on WebGPU. */
export class WebnnExecutor<Job> {
  readonly #host: NetworkHost<Job>;
  readonly #context: MLContext;
  readonly #holdings: Holdings;
  readonly #wantedExchange: ExchangeChoice;
  readonly #networks: ShapeCache<Network<Job>>;
  /** Aborts with the error that every call gets from then on. */
  readonly #lifetime = new AbortController();
  #exchange: ExchangeKind;
  #runs = Promise.resolve();
  #disposal: Promise<void> | undefined;

  static async create<Job>(
    host: NetworkHost<Job>,
    { precision, ...options }: WebnnOptions & { precision: "auto" | "fp32" | "fp16" },
  ): Promise<WebnnExecutor<Job>> {
    const complete = completeOptions(options);
    if (precision === "fp32") {
      const part = complete.exchange === "interop" ? "WebNN's interop exchange" : "the WebNN executor";
      throw new MidframeError(
        "unsupported",
        `${part} has only fp16; precision fp32 needs the WebGPU executor`,
      );
    }
    const { context, probe } = await openContext(host.device, complete);
    const obstacle = findObstacle(probe, complete.exchange);
    if (context && !obstacle) {
      return new WebnnExecutor(host, context, probe.interop.supported ? complete.exchange : "copy");
    }
    context?.destroy();
    throw new MidframeError("unsupported", `${obstacle}`);
  }

  private constructor(host: NetworkHost<Job>, context: MLContext, exchange: ExchangeChoice) {
    this.#host = host;
    this.#holdings = new Holdings(host);
    this.#context = this.#holdings.hold("WebNN contexts", 0, context);
    this.#wantedExchange = exchange;
    this.#exchange = exchange === "copy" ? "copy" : "interop";
    this.#networks = new ShapeCache(host, (size, holdings) => this.#build(size, holdings));
    // A dispatch that fails reports nothing else.
    void context.lost.then(({ message }) =>
      this.#lifetime.abort(new MidframeError("device", `the WebNN context was lost: ${message}`)),
    );
  }

  /** That of the size last prepared or run. */
  get exchange(): ExchangeKind {
    return this.#exchange;
  }

  async prepare(size: Size): Promise<void> {
    const { signal } = this.#lifetime;
    signal.throwIfAborted();
    const { exchange } = await this.#networks.use(size, (built) => untilAborted(built, signal));
    this.#exchange = exchange.kind;
  }

  /** Jobs run in the order of their calls. One that is aborted before its last stage writes nothing. */
  async run(job: Job, size: Size, callerSignal?: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([this.#lifetime.signal, ...(callerSignal ? [callerSignal] : [])]);
    signal.throwIfAborted();
    const earlierRuns = this.#runs;
    const run = this.#networks.use(size, async (built) => {
      const [network] = await untilAborted(Promise.all([built, earlierRuns]), signal);
      await this.#runNetwork(network, job, signal);
    });
    this.#runs = settled(earlierRuns, run);
    await run;
  }

  dispose(): Promise<void> {
    this.#lifetime.abort(new MidframeError("disposed", "the denoiser has been disposed of"));
    this.#disposal ??= this.#destroy();
    return this.#disposal;
  }

  async #destroy(): Promise<void> {
    const cleared = this.#networks.clear();
    this.#holdings.notePending();
    await this.#runs;
    await settled(this.#host.device.queue.onSubmittedWorkDone());
    // This also ends any build, which could otherwise take seconds.
    this.#holdings.destroy();
    await cleared;
  }

  async #runNetwork({ stages, exchange }: Network<Job>, job: Job, signal: AbortSignal): Promise<void> {
    this.#exchange = exchange.kind;
    try {
      await exchange.run(
        async (input) => {
          await stages.before(job, input);
          signal.throwIfAborted();
        },
        async (output) => {
          signal.throwIfAborted();
          await stages.after(job, output);
        },
      );
    } catch (error) {
      signal.throwIfAborted();
      throw explained(error, "device", "WebNN could not run the network");
    }
    // With interop, only the end of the last stage shows that the network has run.
    signal.throwIfAborted();
  }

  async #build(size: Size, holdings: Holdings): Promise<Network<Job>> {
    const stages = await this.#host.createStages(size);
    holdings.holdUncounted({ destroy: () => stages.dispose() });
    try {
      const context = this.#context;
      const graph = holdings.hold("WebNN graphs", 0, await buildGraph(context, stages.graph));
      const parts = { device: this.#host.device, context, graph, shapes: stages.graph, holdings };
      return { stages, exchange: await this.#createExchange(parts) };
    } catch (error) {
      throw explained(
        error,
        "unsupported",
        `WebNN could not build the network at ${size.width}x${size.height}`,
      );
    }
  }

  async #createExchange(parts: ExchangeParts): Promise<Exchange> {
    if (this.#wantedExchange === "copy") return createCopyExchange(parts);
    const attempt = parts.holdings.holdUncounted(new Holdings(this.#host));
    try {
      return await createInteropExchange({ ...parts, holdings: attempt });
    } catch (error) {
      if (this.#wantedExchange === "interop") throw error;
      // Chromium on macOS backs an exportable tensor with a texture, and so refuses large ones.
      attempt.destroy();
      return createCopyExchange(parts);
    }
  }
}

function explained(error: unknown, code: ErrorCode, what: string): MidframeError {
  return error instanceof MidframeError
    ? error
    : new MidframeError(code, `${what} (${error})`, { cause: error });
}
