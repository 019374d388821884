// Subgroup matrices on Dawn, where lavapipe emulates them at 8x8x8.
import assert from "node:assert/strict";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import { installDawn, openPackage } from "./dawn.mjs";
import * as harness from "./harness.mjs";
import { readerOf } from "./node_cases.mjs";
import { load, runCase } from "./page/models.mjs";

const { FIXTURES, needsData, WEIGHTS } = harness;
const DIST = join(harness.installPackage(), "dist");
const FEATURES = ["chromium-experimental-subgroup-matrix", "subgroups", "shader-f16"];
const CASES = JSON.parse(harness.python(join(import.meta.dirname, "matrix_fixtures.py"), FIXTURES));
const read = readerOf(FIXTURES);

installDawn(true);

/** The kernels that were dispatched, and what a test does to a shader's text or a pipeline's descriptor. */
let dispatched;
let spoilShader;
let spoilPipeline;
beforeEach(() => {
  dispatched = new Set();
  spoilShader = spoilPipeline = (same) => same;
});

function intercept(type, method, replace) {
  const original = type.prototype[method];
  type.prototype[method] = function (given) {
    return original.call(this, replace(given) ?? given);
  };
}
intercept(GPUDevice, "createShaderModule", ({ code }) => ({ code: spoilShader(code) }));
intercept(GPUDevice, "createComputePipelineAsync", (given) => spoilPipeline(given));
intercept(GPUComputePassEncoder, "setPipeline", ({ label }) => void dispatched.add(label));

const matrixKernels = () => [...dispatched].filter((name) => /^standard_(?!probe)/.test(name)).sort();

async function open(t, options) {
  const midframe = await openPackage(DIST, WEIGHTS, { matrices: "any", ...options });
  const uncaptured = [];
  midframe.device.addEventListener("uncapturederror", ({ error }) => uncaptured.push(error.message));
  t.after(async () => {
    await midframe.dispose();
    assert.deepEqual(uncaptured, []);
  });
  return midframe;
}

async function openHost(t, requiredFeatures) {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice({ requiredFeatures });
  t.after(() => device.destroy());
  return device;
}

function assertClose(actual, expected) {
  assert.equal(actual.length, expected.length);
  const worst = Math.max(...expected.map((value, i) => Math.abs(actual[i] - value)));
  // Two roundings to fp16 of the largest result. Integers are exact.
  const limit = expected.every(Number.isInteger) ? 0 : 2 ** -10 * Math.max(...expected.map(Math.abs));
  assert(worst <= limit, `off by ${worst}, over ${limit}`);
}

async function checkCase(midframe, name) {
  const [{ actual, expected }] = await runCase(midframe, CASES[name][0], read, { precision: "fp16" });
  assertClose(actual.elements, expected.elements);
}

let fixture;
async function checkDenoiser(midframe) {
  fixture ??= harness.renderFixture({ guides: "albedo-normal", quality: "fast" });
  const { width, height, options } = fixture.render;
  const image = (name) => [
    name,
    { data: harness.readFloats(join(fixture.folder, `${name}.f32`)), width, height },
  ];
  const denoiser = await midframe.createDenoiser({ width, height, ...options });
  await denoiser.settle();
  assert.equal(midframe.resources().denoisers.live, 1);
  const { output } = await denoiser.denoise(Object.fromEntries(["input", "albedo", "normal"].map(image)));
  await denoiser.dispose();
  return harness.assertMatchesOidn(output.data, fixture, "fp16");
}

test("the denoiser runs on matrices, and gives Open Image Denoise's result", needsData, async (t) => {
  const midframe = await open(t);
  assert.deepEqual(midframe.capabilities().matrices, { isAvailable: true, reason: "", shape: [8, 8, 8] });
  t.diagnostic(`mean error ${await checkDenoiser(midframe)}`);
  assert.deepEqual(matrixKernels(), ["standard_conv", "standard_conv_decode"]);
});

test("graphs run on the matrices of a host's device, and give ONNX Runtime's results", async (t) => {
  const midframe = await open(t, { device: await openHost(t, FEATURES) });
  for (const [name, kernel] of Object.entries({
    conv: "standard_product_conv",
    matmul: "standard_product_matmul",
    attention: "standard_attention",
    int8: "standard_product_conv_int8",
  })) {
    dispatched.clear();
    await checkCase(midframe, name);
    assert.deepEqual(matrixKernels(), [kernel]);
  }
});

test("the report says why matrices are not used", async (t) => {
  for (const [options, reason] of [
    [{ matrices: "off" }, /the option matrices is "off"/],
    [{ matrices: undefined }, /not known to have matrix units/],
    [
      { device: await openHost(t, ["shader-f16"]) },
      /lacks the feature chromium-experimental-subgroup-matrix/,
    ],
  ]) {
    const midframe = await open(t, options);
    const { matrices, int8Matrices, fp16 } = midframe.capabilities();
    assert.deepEqual(
      [matrices.isAvailable, int8Matrices.isAvailable, fp16.isAvailable],
      [false, false, true],
    );
    assert.match(matrices.reason, reason);
    await checkCase(midframe, "matmul");
  }
  assert.deepEqual(matrixKernels(), []);
  await assert.rejects(open(t, { matrices: false }), { code: "invalid-argument", message: /auto, off, any/ });
});

test("only GPUs with matrix units are picked", async () => {
  const { hasMatrixUnits } = await import(join(harness.MODULES, "matrix_adapters.js"));
  const has = (words) => {
    const [vendor, architecture = "", device = ""] = words.split("/");
    return hasMatrixUnits({ vendor, architecture, device });
  };
  const real = "nvidia nvidia/ampere nvidia/turing/rtx-2080 amd/rdna-3 apple/metal-3";
  const others =
    "nvidia/turing amd amd/rdna-2 intel/gen-12lp intel/xe-2lpg mesa/software qualcomm/adreno-7xx";
  assert.deepEqual(`${real} ${others}`.split(" ").filter(has), real.split(" "));
});

test("a probe that does not compile, or is wrong, gives way to the portable kernels", async (t) => {
  for (const [from, to, reason] of [
    ["subgroupMatrixLoad", "renamedMatrixLoad", /did not compile or run: .*renamedMatrixLoad/s],
    ["col_major", "row_major", /was wrong/],
  ]) {
    spoilShader = (code) => code.replaceAll(from, to);
    const midframe = await open(t);
    assert.match(midframe.capabilities().matrices.reason, reason);
    assert.match(midframe.capabilities().int8Matrices.reason, reason);
    await checkCase(midframe, "matmul");
  }
  assert.deepEqual(matrixKernels(), []);
});

test(
  "a denoiser whose matrix kernel does not compile is made with the portable ones",
  needsData,
  async (t) => {
    const midframe = await open(t);
    spoilShader = (code) => code.replaceAll("subgroupMatrixLoad", "renamedMatrixLoad");
    await checkDenoiser(midframe);
    assert.deepEqual(matrixKernels(), []);
    const { matrices, int8Matrices } = midframe.capabilities();
    assert.match(matrices.reason, /the kernel standard_conv\w* did not compile/);
    assert(int8Matrices.isAvailable);
  },
);

test("a later size gives way alone, and no frame gets its failed kernel", async (t) => {
  const midframe = await open(t);
  const { device } = midframe;
  const [first, second] = CASES.sizes;
  const model = await read(first.model);
  const shape = first.inputs[0].shape;
  const runner = await midframe.createRunner({ model, precision: "fp16", inputs: { x: { shape } } });
  const sizeOf = ({ inputs }) => ({ height: inputs[0].shape[2], width: inputs[0].shape[3] });
  async function kernelsOf(one) {
    dispatched.clear();
    const { outputs } = await runner.run({
      inputs: { x: await load(one.inputs[0], read) },
      size: sizeOf(one),
    });
    assertClose([...outputs.y], [...(await load(one.outputs[0], read))]);
    return matrixKernels();
  }

  spoilPipeline = (given) =>
    given.label.startsWith("standard_")
      ? { ...given, compute: { ...given.compute, entryPoint: "no" } }
      : given;
  const prepared = runner.prepare(sizeOf(second));
  const inputs = { x: { buffer: device.createBuffer({ size: 1 << 16, usage: GPUBufferUsage.STORAGE }) } };
  const encode = () => runner.encode(device.createCommandEncoder(), { inputs, size: sizeOf(second) });
  assert.throws(encode, { code: "not-ready" });
  await prepared;
  assert.deepEqual(await kernelsOf(second), []);
  assert.deepEqual(await kernelsOf(first), ["standard_product_conv"]);
});
