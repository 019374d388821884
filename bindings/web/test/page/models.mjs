/** Node 22 has no Float16Array. */
function widen(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const beyond = fraction ? Number.NaN : Number.POSITIVE_INFINITY;
  const size =
    exponent === 31 ? beyond : exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  return bits >> 15 ? -size : size;
}

const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

const download = async (url) => (await fetch(url)).arrayBuffer();
const numbersOf = (array) => Array.from(array, array instanceof Uint16Array ? widen : undefined);

export const load = async ({ url, type }, read = download) => new ARRAYS[type](await read(url));

/** Runs a case of model_fixtures.py, and gives each output beside what was expected. */
export async function runCase(midframe, { model, inputs, outputs, names }, read = download, options = {}) {
  const arrays = await Promise.all(inputs.map((input) => load(input, read)));
  const examples = Object.fromEntries(
    names.map((name, i) => [name, { shape: inputs[i].shape, data: arrays[i] }]),
  );
  const runner = await midframe.createRunner({ model: await read(model), inputs: examples, ...options });
  const given = runner.inputs
    .filter(({ isFixed }) => !isFixed)
    .map(({ name }) => [name, examples[name].data]);
  const { outputs: results, shapes } = await runner.run({ inputs: Object.fromEntries(given) });
  await runner.dispose();
  const describe = async ({ name, type }, i) => ({
    actual: { type, shape: shapes[name], elements: numbersOf(results[name]) },
    expected: {
      type: outputs[i].type,
      shape: outputs[i].shape,
      elements: numbersOf(await load(outputs[i], read)),
    },
  });
  return Promise.all(runner.outputs.filter(({ isCount }) => !isCount).map(describe));
}
