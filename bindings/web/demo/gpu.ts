// The page's one Midframe, which is opened again if its device is lost.
import { Midframe, MidframeError } from "midframe/denoiser";

const ADVICE =
  "This page needs WebGPU. Use a current Chrome or Edge, Firefox on Windows, or Safari 26, over HTTPS or from " +
  "localhost, with hardware acceleration on. On Linux, turn on chrome://flags/#enable-unsafe-webgpu, or Firefox's " +
  "dom.webgpu.enabled. The command, midframe denoise, needs no GPU.";

let opening: Promise<Midframe> | undefined;

export function openMidframe(): Promise<Midframe> {
  opening ??= Midframe.create({ weights: new URL("weights/", location.href) }).catch(
    (error: MidframeError) => {
      opening = undefined;
      throw error.code === "unsupported" ? new Error(`${ADVICE} (Cause: ${error.message}.)`) : error;
    },
  );
  return opening;
}

/** If the device fails, `work` gets one more try, on a new one. */
export async function withMidframe<T>(work: (midframe: Midframe) => Promise<T>): Promise<T> {
  const used = openMidframe();
  try {
    return await work(await used);
  } catch (error) {
    if (!(error instanceof MidframeError && error.code === "device")) throw error;
    if (opening === used) {
      opening = undefined;
      await (await used).dispose();
    }
    return work(await openMidframe());
  }
}
