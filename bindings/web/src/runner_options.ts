// What a runner is made for, and the same as the core takes it. midframe.h explains each choice.
import type { Arguments } from "./core.js";
import { MidframeError } from "./errors.js";
import type { Model } from "./model.js";
import { bytesOf, type Source } from "./sources.js";
import {
  checkList,
  checkNumber,
  DIMENSION,
  EXAMPLE_TENSOR,
  enumValue,
  MODEL_INFO,
  RUNNER_OPTIONS,
  STATE,
  TENSOR_INFO,
} from "./structs.js";
import { checkType, describeTensor, TENSOR_TYPES, type TensorData } from "./tensors.js";

const PRECISIONS = ["auto", "fp32", "fp16", "fp16-weights"] as const;

export interface RunnerOptions {
  model: Model | Source;
  /** Inputs and outputs keep the types that the model declares. */
  precision?: (typeof PRECISIONS)[number];
  /**
   * Free extents are fixed by name, or by an input's shape. A fixed input also brings its elements.
   * The name of a value whose length depends on the data gives that an upper bound.
   */
  dimensions?: Record<string, number>;
  inputs?: Record<string, { shape: number[]; data?: TensorData }>;
  /** Maps outputs to the inputs that they feed in the next job. They stay on the GPU, and start as zeros. */
  state?: Record<string, string>;
  signal?: AbortSignal;
}

export function writeOptions(args: Arguments, options: RunnerOptions, model: number): number {
  const { core } = args;
  const { inputCount } = core.query(MODEL_INFO, "mf_model_get_info", model);
  const declared = Array.from({ length: inputCount }, (_, i) =>
    describeTensor(core, core.query(TENSOR_INFO, "mf_model_get_input", model, i)),
  );
  const examples = Object.entries(options.inputs ?? {}).map(([name, { shape, data }]) => {
    const input = declared.find((candidate) => candidate.name === name);
    if (!input) throw new MidframeError("invalid-argument", `the model has no input '${name}'`);
    if (data) checkType(data, input);
    const elements = data && { data: args.bytes(bytesOf(data)), bytes: data.byteLength };
    return {
      name: args.text(name),
      type: TENSOR_TYPES.indexOf(input.type),
      rank: shape?.length,
      extents: shape && checkList(shape, "shape").map((extent) => checkNumber(extent, "i64", "shape")),
      ...elements,
    };
  });
  const dimensions = Object.entries(options.dimensions ?? {}).map(([name, extent]) => ({
    name: args.text(name),
    extent: checkNumber(extent, "i64", name),
  }));
  const states = Object.entries(options.state ?? {}).map(([output, input]) => ({
    output: args.text(output),
    input: args.text(input),
  }));
  return args.struct(RUNNER_OPTIONS, {
    precision: enumValue(PRECISIONS, options.precision, "precision"),
    dimensions: args.structs(DIMENSION, dimensions),
    dimensionCount: dimensions.length,
    inputs: args.structs(EXAMPLE_TENSOR, examples),
    inputCount: examples.length,
    states: args.structs(STATE, states),
    stateCount: states.length,
  });
}
