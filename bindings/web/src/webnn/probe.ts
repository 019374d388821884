import { checked } from "../gpu.js";
import type { NetworkGraph } from "../network_stages.js";
import { byteLength, type MLContext, webnn } from "./api.js";
import {
  createCopyExchange,
  createInteropExchange,
  createReadback,
  type Exchange,
  readThrough,
} from "./exchanges.js";
import { buildGraph } from "./graph.js";
import { Holdings } from "./holdings.js";
import { completeOptions, type WebnnOptions } from "./options.js";

export interface WebnnFinding {
  supported: boolean;
  /** What was tried and worked, or what went wrong. */
  reason: string;
}

export interface WebnnProbe {
  /** The browser gives a WebNN context. */
  availability: WebnnFinding;
  /** The executor needs this. */
  fp16Convolution: WebnnFinding;
  /** Without this, tensors are copied through the page. */
  interop: WebnnFinding;
}

const HALF = { one: 0x3c00, two: 0x4000, seven: 0x4700 };

/** A listed data type does not promise a working graph, so the probe computes 2 * (1 + 2) + 1 at two pixels. */
const TRIAL = {
  input: [HALF.one, HALF.two],
  output: [HALF.seven, HALF.seven],
  graph: (): NetworkGraph => ({
    inputShape: [1, 1, 1, 2],
    outputShape: [1, 1, 1, 2],
    nodes: [
      {
        op: "conv2d",
        inputs: [0],
        filter: new Uint16Array(9).fill(HALF.two),
        filterShape: [1, 1, 3, 3],
        bias: Uint16Array.of(HALF.one),
      },
    ],
  }),
};

const works = (reason: string): WebnnFinding => ({ supported: true, reason });
const fails = (reason: string): WebnnFinding => ({ supported: false, reason });

async function runTrial(device: GPUDevice, exchange: Exchange, holdings: Holdings): Promise<void> {
  const readback = holdings.holdUncounted(createReadback(device, byteLength([TRIAL.output.length])));
  await exchange.run(
    (input) => checked(device, () => device.queue.writeBuffer(input, 0, new Uint16Array(TRIAL.input))),
    (output) =>
      readThrough(device, output, readback, (bytes) => {
        if (new Uint16Array(bytes).join() !== TRIAL.output.join()) throw new Error("the result is wrong");
      }),
  );
}

async function probeContext(device: GPUDevice, context: MLContext): Promise<WebnnProbe> {
  const notTried = fails("not tried, since fp16 convolution is unsupported");
  const probe = {
    availability: works("a context was created"),
    fp16Convolution: notTried,
    interop: notTried,
  };
  const holdings = new Holdings();
  let trying: keyof WebnnProbe = "fp16Convolution";
  try {
    const limits = context.opSupportLimits().conv2d;
    const lacking = ["input", "filter", "bias", "output"].filter(
      (operand) => !limits?.[operand]?.dataTypes?.includes("float16"),
    );
    if (lacking.length > 0) {
      return { ...probe, fp16Convolution: fails(`conv2d takes no float16 ${lacking.join(", ")}`) };
    }
    const shapes = TRIAL.graph();
    const graph = holdings.holdUncounted(await buildGraph(context, shapes));
    const parts = { device, context, graph, shapes, holdings };
    await runTrial(device, await createCopyExchange(parts), holdings);
    probe.fp16Convolution = works("a trial convolution gave the right result");

    trying = "interop";
    const absent = ["createExportableTensor", "exportToGPU"].filter((name) => !(name in context));
    if (absent.length > 0) return { ...probe, interop: fails(`MLContext has no ${absent.join(" or ")}`) };
    await runTrial(device, await createInteropExchange(parts), holdings);
    probe.interop = works("a trial through exported tensors gave the right result");
  } catch (error) {
    const trial = trying === "interop" ? "a trial through exported tensors" : "a trial convolution";
    probe[trying] = fails(`${trial} failed (${error})`);
  } finally {
    holdings.destroy();
  }
  return probe;
}

/**
 * The caller destroys the context.
 * @internal
 */
export async function openContext(
  device: GPUDevice,
  { deviceType, powerPreference }: Required<WebnnOptions>,
): Promise<{ probe: WebnnProbe; context?: MLContext }> {
  function unavailable(reason: string): { probe: WebnnProbe } {
    const notTried = fails("not tried, since WebNN is unavailable");
    return { probe: { availability: fails(reason), fp16Convolution: notTried, interop: notTried } };
  }
  const ml = webnn.navigator?.ml;
  if (!ml) return unavailable("this browser has no navigator.ml");
  let context: MLContext;
  try {
    // The specification has `accelerated` where Chromium has `deviceType`. Each ignores the other.
    context = await ml.createContext({ powerPreference, deviceType, accelerated: deviceType !== "cpu" });
  } catch (error) {
    return unavailable(`navigator.ml.createContext refused (${error})`);
  }
  return { context, probe: await probeContext(device, context) };
}

/** Finds out, by trying, what WebNN can do beside `device`. It rejects only for invalid options. */
export async function probeWebnn(device: GPUDevice, options: WebnnOptions = {}): Promise<WebnnProbe> {
  const { context, probe } = await openContext(device, completeOptions(options));
  context?.destroy();
  return probe;
}
