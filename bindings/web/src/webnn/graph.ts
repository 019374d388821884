import type { NetworkGraph, NetworkNode } from "../network_stages.js";
import { halves, type MLContext, type MLGraph, type MLGraphBuilder, type MLOperand, webnn } from "./api.js";

const CHANNEL_AXIS = 1;

function constant(builder: MLGraphBuilder, shape: number[], bits: Uint16Array): MLOperand {
  // Bytes suit every data type. The view that float16 asks for differs between browsers.
  return builder.constant(halves(shape), new Uint8Array(bits.buffer, bits.byteOffset, bits.byteLength));
}

function addNode(builder: MLGraphBuilder, node: NetworkNode, inputs: MLOperand[]): MLOperand {
  const input = inputs[0] as MLOperand;
  switch (node.op) {
    case "conv2d":
      return builder.conv2d(input, constant(builder, node.filterShape, node.filter), {
        padding: [1, 1, 1, 1],
        bias: constant(builder, [node.bias.length], node.bias),
      });
    case "relu":
      return builder.relu(input);
    case "maxPool2d":
      return builder.maxPool2d(input, { windowDimensions: [2, 2], strides: [2, 2] });
    case "resample2d":
      return builder.resample2d(input, { mode: "nearest-neighbor", scales: [2, 2] });
    case "concat":
      return builder.concat(inputs, CHANNEL_AXIS);
  }
}

/** The result's tensors are named "input" and "output". */
export function buildGraph(context: MLContext, graph: NetworkGraph): Promise<MLGraph> {
  const builder = new webnn.MLGraphBuilder(context);
  const values = [builder.input("input", halves(graph.inputShape))];
  for (const node of graph.nodes) {
    const inputs = node.inputs.map((index) => values[index] as MLOperand);
    values.push(addNode(builder, node, inputs));
  }
  return builder.build({ output: values.at(-1) as MLOperand });
}
