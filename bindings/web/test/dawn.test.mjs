// The package on Chromium's WebGPU library and the system's Vulkan. Unlike SwiftShader, lavapipe has f16, and keeps
// what it has compiled.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { openOnDawn } from "../bench/dawn.mjs";
import {
  assertMatchesOidn,
  BUILD,
  FIXTURES,
  installPackage,
  modelFixtures,
  needsData,
  renderFixture,
  WEIGHTS,
} from "./harness.mjs";
import { judgeNodeCases, readerOf } from "./node_cases.mjs";
import { runCase } from "./page/models.mjs";
import { testTrainedModels } from "./trained_models.mjs";

// Dawn polls through this whenever it waits, which would keep a core busy.
globalThis.setImmediate = (poll) => setTimeout(poll, 1);

const midframe = await openOnDawn(join(installPackage(), "dist"), WEIGHTS);
after(() => midframe.dispose());

test("Dawn accepts every fp16 kernel", async () => {
  for (const name of [
    "conv",
    "conv_decode",
    "winograd_conv",
    "decode",
    "encode",
    "pack",
    "remap",
    "unpack",
  ]) {
    const code = readFileSync(join(BUILD, `kernels/${name}_f16.wgsl`), "utf8");
    const { messages } = await midframe.device.createShaderModule({ code }).getCompilationInfo();
    assert.deepEqual(
      messages.map(({ message }) => message),
      [],
      name,
    );
  }
});

test("denoises a real render in fp16", needsData, async (t) => {
  const fixture = renderFixture({ guides: "albedo-normal" });
  const { width, height, options } = fixture.render;
  const image = (name) => {
    const data = new Float32Array(new Uint8Array(readFileSync(join(fixture.folder, `${name}.f32`))).buffer);
    return [name, { data, width, height }];
  };
  const denoiser = await midframe.createDenoiser({ width, height, ...options });
  assert.equal(denoiser.precision, "fp16");
  const { output } = await denoiser.denoise(Object.fromEntries(["input", "albedo", "normal"].map(image)));
  t.diagnostic(`mean error ${assertMatchesOidn(output.data, fixture, "fp16")}`);
});

testTrainedModels((one) => runCase(midframe, one, readerOf(FIXTURES)));

test("ONNX's node tests pass or are refused", async (t) => {
  // The native tests run them all on the same kernels; these show what only Dawn's compiler refuses.
  const cases = modelFixtures("node_tests", process.env.MIDFRAME_TEST_FULL ? "1" : "7");
  const { passed, failures } = await judgeNodeCases(midframe, cases, FIXTURES);
  assert.deepEqual(failures, []);
  t.diagnostic(`${passed} of ${cases.length} pass, and the rest are refused`);
  assert(passed > cases.length / 2);
});
