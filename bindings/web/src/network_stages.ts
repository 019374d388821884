// What another executor needs to run the denoiser's main network: the network, and the stages around it.

export interface Size {
  width: number;
  height: number;
}

/** Value 0 is the network's input, node i makes value i + 1, and the last is the output. All are NCHW. */
export type NetworkNode =
  | {
      /** 3x3, stride 1, padded by one pixel of zeros. The arrays hold the bits of halves; the filter is OIHW. */
      op: "conv2d";
      inputs: number[];
      filter: Uint16Array<ArrayBuffer>;
      filterShape: number[];
      bias: Uint16Array<ArrayBuffer>;
    }
  | {
      /** Pooling is 2x2 with stride 2, resampling doubles by the nearest pixel, and channels are concatenated. */
      op: "relu" | "maxPool2d" | "resample2d" | "concat";
      inputs: number[];
    };

export interface NetworkGraph {
  inputShape: number[];
  outputShape: number[];
  nodes: NetworkNode[];
}

/** For one image size. Both buffers hold dense fp16 tensors, and need the STORAGE usage. */
export interface NetworkStages<Job> {
  readonly graph: NetworkGraph;
  /** Submits the work that fills the network's input before it returns. Resolves once that has finished. */
  before(job: Job, networkInput: GPUBuffer): Promise<void>;
  /** Likewise for the work that makes the job's output from the network's. */
  after(job: Job, networkOutput: GPUBuffer): Promise<void>;
  dispose(): void;
}

export interface NetworkHost<Job> {
  readonly device: GPUDevice;
  /** How many sizes may be kept. */
  readonly maxCachedPlans: number;
  createStages(size: Size): Promise<NetworkStages<Job>>;
  /** Enters one object in the snapshot of resources. */
  count(kind: string, bytes: number): CountedResource;
}

export interface CountedResource {
  /** It has been evicted or disposed of, and waits for the GPU. */
  notePending(): void;
  noteDestroyed(): void;
}
