// Trained networks, against Arm's vectors and ONNX Runtime.
import assert from "node:assert/strict";
import { test } from "node:test";
import { modelFixtures, needsData } from "./harness.mjs";

/** `run` takes a case of model_fixtures.py, and gives what `runCase` does. */
export function testTrainedModels(run) {
  test("the upscaler's network gives its vectors byte for byte", needsData, async () => {
    for (const one of modelFixtures("upscaler_vectors")) {
      const outputs = await run(one);
      assert.equal(outputs.length, 6);
      for (const { actual, expected } of outputs) assert.deepEqual(actual, expected);
    }
  });

  test("a trained ONNX model agrees with ONNX Runtime", needsData, async (t) => {
    const outputs = await run(modelFixtures("segmentation")[0]);
    assert.equal(outputs.length, 1);
    const [{ actual, expected }] = outputs;
    assert.deepEqual(actual.shape, expected.shape);
    const norm = (elements) => Math.sqrt(elements.reduce((sum, x) => sum + x * x, 0));
    const error = norm(actual.elements.map((x, i) => x - expected.elements[i])) / norm(expected.elements);
    t.diagnostic(`relative error ${error}`);
    assert(error <= 1e-4, `the relative error is ${error}`);
  });
}
