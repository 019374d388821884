// What WebGPU says of subgroup matrices. The feature is a draft, so TypeScript has no types for it.
export const MATRIX_FEATURES = [
  "chromium-experimental-subgroup-matrix",
  "subgroups",
  "shader-f16",
] as GPUFeatureName[];

export interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

type MatrixInfo = GPUAdapterInfo & { subgroupMatrixConfigs?: MatrixConfig[] };

/** Several drivers offer matrices on chips that have no units for them, and emulate them slowly. */
const HAS_UNITS: Record<string, ((info: GPUAdapterInfo) => boolean) | undefined> = {
  // Turing includes the GTX 16 series, and browsers usually withhold the name that tells them apart.
  nvidia: ({ architecture, device }) => architecture !== "turing" || /rtx/i.test(device),
  amd: ({ architecture }) => /^rdna-[3-9]/.test(architecture),
  // Intel's are left out: WebGPU reports 32 lanes for them, and the kernels' tiles for that many would spill.
  apple: () => true,
};

export const hasMatrixUnits = (info: GPUAdapterInfo): boolean => HAS_UNITS[info.vendor]?.(info) ?? false;

export async function listMatrices(device: GPUDevice): Promise<MatrixConfig[]> {
  const own: MatrixInfo = device.adapterInfo;
  if (own.subgroupMatrixConfigs?.length) return [...own.subgroupMatrixConfigs];
  // Under Node, only an adapter lists them.
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  const found: MatrixInfo | undefined = adapter?.info;
  const isSame = found?.vendor === own.vendor && found.device === own.device;
  return [...((isSame && found.subgroupMatrixConfigs) || [])];
}
