// What the upscaler and a temporal denoiser are both told of a frame.
import { MidframeError } from "./errors.js";
import { checkList, checkNumber, enumValue } from "./structs.js";

export const VIEWS = ["result", "motion", "disocclusion", "blend", "mismatch"] as const;

export interface FrameNumbers {
  motionScale?: [number, number];
  jitter?: [number, number];
  nearPlane?: number;
  farPlane?: number;
  reversedDepth?: boolean;
  reset?: boolean;
  view?: (typeof VIEWS)[number];
}

function pairOf(given: Iterable<number> | undefined, name: string): number[] {
  if (given === undefined) return [];
  const numbers = checkList(given, name);
  if (numbers.length !== 2) throw new MidframeError("invalid-argument", `${name} must be [x, y]`);
  return numbers.map((number) => checkNumber(number, "f32", name));
}

/** The fields that mf_upscale_frame and mf_temporal_frame share. */
export function frameFields(job: FrameNumbers) {
  const isInfinite = job.farPlane === Number.POSITIVE_INFINITY;
  const [jitterX, jitterY] = pairOf(job.jitter, "jitter");
  const [motionScaleX, motionScaleY] = pairOf(job.motionScale, "motionScale");
  return {
    jitterX,
    jitterY,
    motionScaleX,
    motionScaleY,
    nearPlane: job.nearPlane,
    farPlane: isInfinite ? 0 : job.farPlane,
    depthFlags: (job.reversedDepth ? 1 : 0) | (isInfinite ? 2 : 0),
    reset: job.reset ? 1 : 0,
    view: enumValue(VIEWS, job.view, "view"),
  };
}
