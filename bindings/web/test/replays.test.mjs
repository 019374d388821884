// A runner's run() replays a job that is like the one before. On Dawn, as in dawn.test.mjs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, test } from "node:test";
import { download, upload } from "../bench/measuring.mjs";
import { openOnDawn, openPackage } from "./dawn.mjs";
import { FIXTURES, installPackage, modelFixtures, WEIGHTS } from "./harness.mjs";

const DIST = join(installPackage(), "dist");
const midframe = await openOnDawn(DIST, WEIGHTS);
after(() => midframe.dispose());
const { device } = midframe;

const [ROLLS, NEGATION] = ["rolls", "negation"].map((name) =>
  readFileSync(join(FIXTURES, basename(modelFixtures(name)[0].model))),
);
const countingFrom = (first, length = 8) => Float32Array.from({ length }, (_, i) => first + i);
const rolled = (values, by) => values.map((_, i) => values.at((i - by) % values.length));
const floatsIn = async ({ buffer }) => new Float32Array(await download(device, buffer, 32));

async function checkRolls(runner, first) {
  const x0 = countingFrom(first);
  const { outputs, deviceMs } = await runner.run({ inputs: { x0 } });
  assert.deepEqual(outputs, { x50: rolled(x0, 50), x1: rolled(x0, 1) });
  return deviceMs;
}

test("a repeated job goes out in parts, is not recorded again, and reads its new input", async (t) => {
  const runner = await midframe.createRunner({ model: ROLLS });
  await checkRolls(runner, 0);
  const submit = t.mock.method(GPUQueue.prototype, "submit");
  const createBindGroup = t.mock.method(GPUDevice.prototype, "createBindGroup");
  for (const first of [10, 20, 30]) assert((await checkRolls(runner, first)) > 0);
  assert.equal(createBindGroup.mock.callCount(), 0);
  assert(submit.mock.callCount() > 3);
});

test("a device without timestamps replays too", async (t) => {
  const bare = await (await navigator.gpu.requestAdapter()).requestDevice();
  const own = await openPackage(DIST, WEIGHTS, { device: bare });
  t.after(() => own.dispose().then(() => bare.destroy()));
  const runner = await own.createRunner({ model: ROLLS });
  for (const first of [0, 10, 20]) assert.equal(await checkRolls(runner, first), 0);
});

test("a job that was changed in place is recorded again", async () => {
  const runner = await midframe.createRunner({ model: ROLLS });
  const values = countingFrom(0, 72);
  const x50 = { buffer: upload(device, new Float32Array(8)) };
  const x0 = { buffer: upload(device, values), offset: 0 };
  class Hidden {
    get buffer() {
      return x0.buffer;
    }
  }
  const check = async (input, expected) => {
    for (let i = 0; i < 3; ++i) await runner.run({ inputs: { x0: input }, outputs: { x50 } });
    assert.deepEqual(await floatsIn(x50), rolled(expected, 50));
  };
  await check(x0, countingFrom(0));
  x0.offset = 256;
  await check(x0, countingFrom(64));
  x50.buffer = upload(device, new Float32Array(8));
  await check(x0, countingFrom(64));
  const hidden = new Hidden();
  await check(hidden, countingFrom(0));
  x0.buffer = upload(device, countingFrom(100));
  await check(hidden, countingFrom(100));
});

test("a destroyed buffer fails a repeated job, and the runner goes on", async () => {
  const runner = await midframe.createRunner({ model: ROLLS });
  const job = { inputs: { x0: { buffer: upload(device, countingFrom(0)) } } };
  for (let i = 0; i < 3; ++i) await runner.run(job);
  job.inputs.x0.buffer.destroy();
  await assert.rejects(runner.run(job), { code: "device", message: /destroyed/ });
  await checkRolls(runner, 5);
});

test("a repeated job survives the host's encodings, and the eviction of its plan", async () => {
  const runner = await midframe.createRunner({ model: NEGATION, dimensions: { h: 2, w: 2 } });
  const size = { width: 3, height: 1 };
  const x = countingFrom(1, 9);
  const job = { inputs: { x: { image: { data: x, ...size }, scale: [2, 2, 2] } }, size };
  const check = async () => {
    for (let i = 0; i < 3; ++i)
      assert.deepEqual([...(await runner.run(job)).outputs.y], [-2, -8, -14, -4, -10, -16, -6, -12, -18]);
  };
  await check();
  // Enough to overwrite every copy of the job's parameters.
  for (let i = 0; i < 20; ++i) {
    const encoder = device.createCommandEncoder();
    const image = { buffer: upload(device, x), ...size, channels: 3 };
    runner.encode(encoder, { inputs: { x: { image, scale: [5, 5, 5] } }, size });
    device.queue.submit([encoder.finish()]);
    midframe.submitted();
  }
  await check();
  for (let width = 4; width < 10; ++width) await runner.prepare({ width, height: 1 });
  await check();
});

test("a job's size may be a texture, whose sides are getters", async () => {
  const runner = await midframe.createRunner({ model: NEGATION, dimensions: { h: 1, w: 1 } });
  const usage = GPUTextureUsage.TEXTURE_BINDING;
  const x = countingFrom(1, 18);
  for (const [width, height] of [
    [3, 2],
    [2, 3],
  ]) {
    const size = device.createTexture({ size: [width, height], format: "r32float", usage });
    assert.deepEqual(
      (await runner.run({ inputs: { x }, size })).outputs.y,
      x.map((value) => -value),
    );
  }
});

test("a scale or a bias that is no list is refused", async () => {
  const runner = await midframe.createRunner({ model: NEGATION, dimensions: { h: 1, w: 1 } });
  const image = { data: countingFrom(1, 3), width: 1, height: 1 };
  for (const name of ["scale", "bias"]) {
    const refusal = { code: "invalid-argument", message: `${name} must be a list of numbers` };
    await assert.rejects(runner.run({ inputs: { x: { image, [name]: 0.5 } } }), refusal);
  }
});
