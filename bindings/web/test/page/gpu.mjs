// A page that has a device of its own.

const devices = new Map();

/** One for each list of features, under the default limits. `live()` counts what it has made and not destroyed. */
export function watchedDevice(features = []) {
  if (!devices.has(`${features}`)) devices.set(`${features}`, openWatched(features));
  return devices.get(`${features}`);
}

async function openWatched(requiredFeatures) {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice({ requiredFeatures });
  // The browser shares equal pipelines for as long as one is alive.
  const compiled = [];
  device.compileAndKeep = (descriptor) => {
    compiled.push(GPUDevice.prototype.createComputePipelineAsync.call(device, descriptor));
    return compiled.at(-1);
  };
  device.createComputePipelineAsync = device.compileAndKeep;
  const undestroyed = new Set();
  for (const method of ["createBuffer", "createTexture", "createQuerySet"]) {
    const create = device[method].bind(device);
    device[method] = (descriptor) => {
      const made = create(descriptor);
      const destroy = made.destroy.bind(made);
      made.destroy = () => undestroyed.delete(made) && destroy();
      undestroyed.add(made);
      return made;
    };
  }
  return { device, live: () => undestroyed.size };
}

/** The kinds of which Midframe says that it holds any. */
export function heldKinds(midframe, { withShared = false } = {}) {
  const held = Object.entries(midframe.resources()).filter(([, kind]) => kind.live > 0);
  return held.filter(([, kind]) => withShared || !kind.isShared).map(([name]) => name);
}

/** As "code: message", or what it was if it did not fail. */
export async function failureOf(work) {
  try {
    return `no failure: ${await work()}`;
  } catch (error) {
    return `${error.name === "MidframeError" ? error.code : error.name}: ${error.message}`;
  }
}

export function withChannels({ data, width, height, channels }, count, Type = Float32Array) {
  const pick = (_, i) => (i % count < channels ? data[Math.floor(i / count) * channels + (i % count)] : 1);
  return { data: Type.from({ length: width * height * count }, pick), width, height, channels: count };
}

export function bufferOf(device, data) {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: data.byteLength, usage });
  device.queue.writeBuffer(buffer, 0, data);
  return buffer;
}

/** Of rgba32float. */
export function textureOf(device, image) {
  const { TEXTURE_BINDING, STORAGE_BINDING, COPY_SRC, COPY_DST } = GPUTextureUsage;
  const usage = TEXTURE_BINDING | STORAGE_BINDING | COPY_SRC | COPY_DST;
  const size = [image.width, image.height];
  const texture = device.createTexture({ size, format: "rgba32float", usage });
  device.queue.writeTexture(
    { texture },
    withChannels(image, 4).data,
    { bytesPerRow: 16 * image.width },
    size,
  );
  return texture;
}

async function readThrough(device, size, copy) {
  const staging = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const encoder = device.createCommandEncoder();
  copy(encoder, staging);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const bytes = staging.getMappedRange().slice();
  staging.destroy();
  return bytes;
}

export function readBuffer(device, buffer) {
  return readThrough(device, buffer.size, (encoder, staging) => encoder.copyBufferToBuffer(buffer, staging));
}

/** The RGB of an rgba32float texture. */
export async function readTexture(device, texture) {
  const { width, height } = texture;
  const bytesPerRow = Math.ceil(width / 16) * 256;
  const rows = new Float32Array(
    await readThrough(device, bytesPerRow * height, (encoder, buffer) =>
      encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow }, [width, height]),
    ),
  );
  return Float32Array.from({ length: 3 * width * height }, (_, i) => {
    const pixel = Math.floor(i / 3);
    return rows[(Math.floor(pixel / width) * bytesPerRow) / 4 + 4 * (pixel % width) + (i % 3)];
  });
}
