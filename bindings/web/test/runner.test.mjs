// A runner's state, outputs whose length depends on the data, and overflow in fp16.
import assert from "node:assert/strict";
import { test } from "node:test";
import { modelFixtures, useBrowser } from "./harness.mjs";

const withPage = useBrowser([], { sharesPage: true });
let fixtures;
const withModel = (index, use) => {
  fixtures ??= modelFixtures("small_models");
  return withPage((page) => page.evaluate(use, fixtures[index].model));
};

test("state goes on, is read and given, and is reset in order", async () => {
  const found = await withModel(0, async (model) => {
    const { Midframe } = await import("midframe");
    const runner = await (await Midframe.create()).createRunner({ model, state: { total: "before" } });
    const x = Float32Array.of(1, 10);
    const jobs = [
      {},
      { outputs: { total: new Float32Array(2) } },
      { reset: true },
      { inputs: { x, before: Float32Array.of(5, 5) } },
      {},
    ];
    const results = await Promise.all(jobs.map((job) => runner.run({ inputs: { x }, ...job })));
    return results.map(({ outputs }) => Object.entries(outputs).flatMap(([name, data]) => [name, ...data]));
  });
  assert.deepEqual(found, [
    ["y", -1, -10],
    ["total", 2, 20],
    ["y", -1, -10],
    ["y", -6, -15],
    ["y", -7, -25],
  ]);
});

test("an output whose length depends on the data has its true shape", async () => {
  const [some, none, counts, failure] = await withModel(1, async (model) => {
    const { Midframe } = await import("midframe");
    const { failureOf } = await import("/test/gpu.mjs");
    const runner = await (await Midframe.create()).createRunner({ model, dimensions: { y: 4 } });
    const run = async (...x) => {
      const { outputs, shapes } = await runner.run({ inputs: { x: Float32Array.from(x) } });
      return [shapes.y, Array.from(outputs.y, Number)];
    };
    return [
      await run(0, 1, 0, 1, 0, 1),
      await run(0, 0, 0, 0, 0, 0),
      runner.outputs[0].counts,
      await failureOf(() => run(1, 1, 1, 1, 1, 0)),
    ];
  });
  assert.deepEqual(some, [
    [2, 3],
    [0, 1, 1, 1, 0, 2],
  ]);
  assert.deepEqual(none, [[2, 0], []]);
  assert.deepEqual(counts, [{ axis: 1, output: "y.count" }]);
  assert.match(failure, /raise the bound 'y', which is 4/);
});

test("an overflow names its step and leaves the state, and the model's own NaN passes", async () => {
  const found = await withModel(2, async (model) => {
    const { Midframe } = await import("midframe");
    const options = { model, precision: "fp16", state: { total: "before" } };
    const runner = await (await Midframe.create()).createRunner(options);
    const results = [];
    for (const x of [36, 36, 13, -50]) {
      const run = runner.run({ inputs: { x: Float32Array.of(x) } });
      results.push(
        await run.then(
          ({ outputs }) => outputs.y[0].toFixed(1),
          (error) => `${error.code}: ${error.message}`,
        ),
      );
    }
    return results;
  });
  assert.match(found.splice(1, 1)[0], /^overflow: .*first in the step 'big'/);
  assert.deepEqual(found, ["6.0", "7.0", "NaN"]);
});
