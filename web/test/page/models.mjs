const ARRAYS = {
  float32: Float32Array,
  float16: Float16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

export const load = async ({ url, type }) => new ARRAYS[type](await (await fetch(url)).arrayBuffer());

/** Runs a case of model_fixtures.py, and gives each output beside what was expected. */
export async function runCase(midframe, { model, inputs, outputs, names }) {
  const arrays = await Promise.all(inputs.map(load));
  const examples = Object.fromEntries(
    names.map((name, i) => [name, { shape: inputs[i].shape, data: arrays[i] }]),
  );
  const runner = await midframe.createRunner({ model, inputs: examples });
  const given = runner.inputs
    .filter(({ isFixed }) => !isFixed)
    .map(({ name }) => [name, examples[name].data]);
  const results = (await runner.run({ inputs: Object.fromEntries(given) })).outputs;
  await runner.dispose();
  const describe = async ({ name, type, shape }, i) => ({
    actual: { type, shape, elements: Array.from(new ARRAYS[type](results[name].buffer)) },
    expected: {
      type: outputs[i].type,
      shape: outputs[i].shape,
      elements: Array.from(await load(outputs[i])),
    },
  });
  return Promise.all(runner.outputs.map(describe));
}
