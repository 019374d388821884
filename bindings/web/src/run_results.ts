// What run() does with a runner's outputs once they are in host memory.
import { bytesOf } from "./sources.js";
import type { TensorData, TensorInfo } from "./tensors.js";

const product = (extents: number[]) => extents.reduce((a, b) => a * b, 1);

export const countIn = (outputs: Record<string, unknown>, name: string): number =>
  Number((outputs[name] as BigInt64Array)[0]);

export function trueShape(info: TensorInfo, outputs: Record<string, unknown>): number[] {
  const shape = [...info.shape];
  for (const { axis, output } of info.counts) shape[axis] = countIn(outputs, output);
  return shape;
}

/** Moves the elements of `shape` to the start of the array, and gives a view of them. */
export function withoutPadding(data: TensorData, padded: number[], shape: number[]): TensorData {
  const last = shape.findLastIndex((extent, axis) => extent !== padded[axis]);
  if (last < 0) return data;
  const bytes = bytesOf(data);
  const run = product(shape.slice(last)) * data.BYTES_PER_ELEMENT;
  let filled = 0;
  const move = (axis: number, from: number) => {
    if (axis === last) {
      bytes.copyWithin(filled, from, from + run);
      filled += run;
      return;
    }
    const stride = product(padded.slice(axis + 1)) * data.BYTES_PER_ELEMENT;
    for (let i = 0; i < (shape[axis] as number); ++i) move(axis + 1, from + i * stride);
  };
  move(0, 0);
  return data.subarray(0, product(shape));
}
