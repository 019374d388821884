// Buffers and clocks for the benchmarks.

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Warms up for `seconds`, so that the GPU's clock rises, and then runs as long again. `work` may give its own time. */
export async function medianMs(work, seconds) {
  const runFor = async () => {
    const times = [];
    const end = performance.now() + 1000 * seconds;
    do {
      const start = performance.now();
      times.push((await work()) ?? performance.now() - start);
    } while (performance.now() < end);
    return times;
  };
  if (seconds > 0) await runFor();
  return median(await runFor());
}

/**
 * Gives what `work` gives, and the longest time for which it kept other tasks waiting. Parsing a shader does not
 * count: Dawn does that on this thread, but a browser in another process.
 */
export async function withLongestPause(work) {
  let [latest, longest, isDone] = [performance.now(), 0, false];
  const { createShaderModule } = GPUDevice.prototype;
  const { setImmediate } = globalThis;
  // A timer would miss the gap between a task and an immediate one that follows it.
  const note = () => {
    longest = Math.max(longest, performance.now() - latest);
    latest = performance.now();
    if (!isDone) setImmediate(note);
  };
  GPUDevice.prototype.createShaderModule = function (descriptor) {
    const start = performance.now();
    const module = createShaderModule.call(this, descriptor);
    latest += performance.now() - start;
    return module;
  };
  // Dawn polls through this while it waits. At full speed, collecting the garbage of that takes up to 100 ms.
  globalThis.setImmediate = (poll) => setTimeout(poll, 1);
  note();
  const result = await work();
  Object.assign(GPUDevice.prototype, { createShaderModule });
  Object.assign(globalThis, { setImmediate });
  isDone = true;
  note();
  return [result, longest];
}

export function upload(device, floats) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST | GPUBufferUsage.COPY_SRC;
  const buffer = device.createBuffer({ size: 16 * Math.ceil(floats.byteLength / 16), usage });
  device.queue.writeBuffer(buffer, 0, floats);
  return buffer;
}

export async function download(device, buffer, size) {
  const copy = device.createBuffer({ size, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.MAP_READ });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const bytes = copy.getMappedRange().slice(0);
  copy.destroy();
  return bytes;
}

/** Gives each dispatch a pass of its own, since WebGPU times only whole passes. `submit` takes an encoder. */
export async function timeDispatches(device, submit) {
  const MOST_QUERIES = 4096;
  const querySet = device.createQuerySet({ type: "timestamp", count: MOST_QUERIES });
  const encoder = device.createCommandEncoder();
  const beginPass = encoder.beginComputePass.bind(encoder);
  const dispatches = [];
  const bindGroups = new Map();
  let pipeline;
  encoder.beginComputePass = () => ({
    setPipeline(given) {
      pipeline = given;
      bindGroups.clear();
    },
    setBindGroup: (index, ...rest) => void bindGroups.set(index, rest),
    dispatchWorkgroups(...groups) {
      const first = 2 * dispatches.length;
      dispatches.push({ kernel: pipeline.label, groups });
      const pass = beginPass({
        timestampWrites: { querySet, beginningOfPassWriteIndex: first, endOfPassWriteIndex: first + 1 },
      });
      pass.setPipeline(pipeline);
      for (const [index, rest] of bindGroups) pass.setBindGroup(index, ...rest);
      pass.dispatchWorkgroups(...groups);
      pass.end();
    },
    end() {},
  });
  submit(encoder);

  const size = 16 * dispatches.length;
  const resolved = device.createBuffer({
    size,
    usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC,
  });
  const resolving = device.createCommandEncoder();
  resolving.resolveQuerySet(querySet, 0, 2 * dispatches.length, resolved, 0);
  device.queue.submit([resolving.finish()]);
  const nanoseconds = new BigUint64Array(await download(device, resolved, size));
  querySet.destroy();
  resolved.destroy();
  return dispatches.map((one, i) => ({
    ...one,
    ms: Number(nanoseconds[2 * i + 1] - nanoseconds[2 * i]) / 1e6,
  }));
}
