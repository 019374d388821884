// onnxruntime-web as a contender, with graph capture; see ../contender.mjs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { SUBJECTS } from "../subjects.mjs";

export const CHOICES = { preferredLayout: ["NHWC", "NCHW"] };

/** Dawn's binding for Node, unlike a browser, refuses a SharedArrayBuffer, which this peer's memory is. */
function acceptSharedMemory() {
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (target, offset, source, first = 0, count = undefined) {
    const elements = ArrayBuffer.isView(source) ? source : new Uint8Array(source);
    writeBuffer.call(
      this,
      target,
      offset,
      elements.slice(first, count === undefined ? count : first + count),
    );
  };
}

export async function open({ subject, models, choice }) {
  acceptSharedMemory();
  const ort = await import("onnxruntime-web/webgpu");
  const wasm = import.meta.resolve("onnxruntime-web/ort-wasm-simd-threaded.asyncify.wasm");
  Object.assign(ort.env.wasm, { numThreads: 1, wasmBinary: readFileSync(new URL(wasm)) });
  ort.env.logLevel = "error";
  ort.env.webgpu.powerPreference = "high-performance";
  const session = await ort.InferenceSession.create(readFileSync(join(models, `${subject}.onnx`)), {
    executionProviders: [{ name: "webgpu", ...choice }],
    enableGraphCapture: true,
    preferredOutputLocation: "gpu-buffer",
  });
  function bind(buffers) {
    const [inputs, outputs] = ["input", "output"].map((role) => ({
      [session[`${role}Names`][0]]: ort.Tensor.fromGpuBuffer(buffers[role], {
        dataType: "float32",
        dims: SUBJECTS[subject][role],
      }),
    }));
    return { submit: () => session.run(inputs, outputs) };
  }
  return { device: await ort.env.webgpu.device, bind };
}
