// A compute pass with one invocation for each pixel, for bringing a host's images into the denoiser's form.
const SIDE = 8;

export class PixelPasses {
  readonly #pipelines = new Map<string, GPUComputePipeline>();

  constructor(readonly device: GPUDevice) {}

  /**
   * Submits `body`, which has `pixel` and its row-major `index`. Each binding is a WGSL declaration, which `body` must
   * use, and its resource.
   */
  run(width: number, height: number, bindings: [string, GPUBuffer | GPUTexture][], body: string): void {
    const { device } = this;
    const code = `${bindings.map(([declaration], i) => `@group(0) @binding(${i + 1}) ${declaration};`).join("\n")}
      @group(0) @binding(0) var<uniform> size: vec2u;
      @compute @workgroup_size(${SIDE}, ${SIDE}) fn main(@builtin(global_invocation_id) id: vec3u) {
        let pixel = id.xy;
        let index = pixel.y * size.x + pixel.x;
        if (all(pixel < size)) { ${body} }
      }`;
    const pipeline =
      this.#pipelines.get(code) ??
      device.createComputePipeline({
        layout: "auto",
        compute: { module: device.createShaderModule({ code }) },
      });
    this.#pipelines.set(code, pipeline);
    const size = device.createBuffer({ size: 8, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
    device.queue.writeBuffer(size, 0, Uint32Array.of(width, height));
    const entries = [size, ...bindings.map(([, given]) => given)].map((given, binding) => ({
      binding,
      resource: "createView" in given ? given.createView() : { buffer: given },
    }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(Math.ceil(width / SIDE), Math.ceil(height / SIDE));
    pass.end();
    device.queue.submit([encoder.finish()]);
    size.destroy();
  }
}
