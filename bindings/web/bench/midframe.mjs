// Midframe as a contender; see contender.mjs.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { openPackage } from "./dawn.mjs";
import { withLongestPause } from "./measuring.mjs";
import { SUBJECTS } from "./subjects.mjs";

const imageOf = (buffer, width, height) => ({ buffer, width, height, channels: 4 });

async function openDenoiser(midframe, { subject, width, height, precision }) {
  const { quality } = SUBJECTS[subject];
  const object = await midframe.createDenoiser({
    width,
    height,
    guides: "albedo-normal",
    quality,
    precision,
  });
  const image = (buffer) => imageOf(buffer, width, height);
  return {
    object,
    run: (job) => object.denoise(job),
    jobOn: ({ color, albedo, normal, output }) => ({
      input: image(color),
      albedo: image(albedo),
      normal: image(normal),
      output: image(output),
    }),
  };
}

async function openUpscaler(midframe, { models, width, height }) {
  const model = await readFile(join(models, "upscaler.vgf"));
  const object = await midframe.createUpscaler({ model, outputWidth: width, outputHeight: height });
  const rendered = (buffer) => imageOf(buffer, width / 2, height / 2);
  return {
    object,
    run: (job) => object.upscale(job),
    jobOn: ({ color, depth, motion, output }) => ({
      color: rendered(color),
      depth: rendered(depth),
      motion: rendered(motion),
      output: imageOf(output, width, height),
      ...{ jitter: [0.25, -0.25], exposure: 1, nearPlane: 0.1, farPlane: 100, verticalFov: 1 },
    }),
  };
}

async function openModel(midframe, { subject, models, precision }) {
  const model = await readFile(join(models, `${subject}.onnx`));
  const object = await midframe.createRunner({ model, precision });
  return {
    object,
    run: (job) => object.run(job),
    jobOn: ({ input, output }) => ({
      inputs: { [object.inputs[0].name]: { buffer: input } },
      outputs: { [object.outputs[0].name]: { buffer: output } },
    }),
  };
}

export async function open(options) {
  const { kind } = SUBJECTS[options.subject];
  const midframe = await openPackage(options.dist, options.weights, {}, kind === "denoiser");
  const { device } = midframe;
  const opener = { denoiser: openDenoiser, upscaler: openUpscaler, model: openModel };
  const make = () => opener[kind](midframe, options);
  const [{ object, run, jobOn }, pauseMs] = options.isForPauses
    ? await withLongestPause(make)
    : [await make()];
  function bind(buffers) {
    const job = jobOn(buffers);
    function submitIn(encoder) {
      object.encode(encoder, job);
      device.queue.submit([encoder.finish()]);
      midframe.submitted();
    }
    return {
      submitIn,
      submit: () => submitIn(device.createCommandEncoder()),
      // A model's peer submits for itself too.
      runOne: kind === "model" ? async () => void (await run(job)) : undefined,
      deviceMs: async () => (await run(job)).deviceMs,
    };
  }
  const describeMatrices = () => {
    const { matrices, int8Matrices } = midframe.capabilities();
    const describe = ({ shape, reason }) => shape?.join("x") ?? `none (${reason})`;
    return `matrices ${describe(matrices)}, int8 ${describe(int8Matrices)}`;
  };
  return { device, bind, describeMatrices, pauseMs, settle: async () => object.settle?.() };
}
