// The jobs that are timed, and their inputs. GPUs run faster on constants, so every input is noisy.

const denoiser = (quality, weights) => ({ kind: "denoiser", quality, weights });
const model = (input, output, brightest) => ({ kind: "model", input, output, brightest });

export const SUBJECTS = {
  small: denoiser("fast", "rt_hdr_alb_nrm_small.tza"),
  base: denoiser("high", "rt_hdr_alb_nrm.tza"),
  upscaler: { kind: "upscaler" },
  espcn_x3: model([1, 1, 224, 224], [1, 1, 672, 672], 1),
  selfie_segmentation: model([1, 144, 256, 3], [1, 144, 256, 1], 1),
  style_transfer: model([1, 3, 960, 540], [1, 3, 960, 540], 255),
};

const countOf = (shape) => shape.reduce((a, b) => a * b);

let seed = 1;
function random() {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
  return seed / 2 ** 32;
}

/** Four floats a pixel. */
function picture(width, height, value) {
  const floats = new Float32Array(4 * width * height);
  for (let i = 0; i < floats.length; ++i) {
    const pixel = i >> 2;
    floats[i] = i % 4 === 3 ? 1 : value((pixel % width) / width, Math.floor(pixel / width) / height, i % 4);
  }
  return floats;
}

const clean = (x, y, channel) => 0.4 + 0.2 * Math.sin(3 * x + 2 * y + channel);

/** `arrays` become buffers of the same names, and a right picture is within `limit` of `expected` on average. */
export function makeData({ subject, width, height }) {
  const { kind, input, output, brightest } = SUBJECTS[subject];
  if (kind === "model") {
    const value = (_, i) => brightest * (0.4 + 0.3 * Math.sin(i / 5000) + 0.2 * random());
    const arrays = { input: Float32Array.from({ length: countOf(input) }, value) };
    return { arrays: { ...arrays, output: new Float32Array(countOf(output)) } };
  }
  const expected = picture(width, height, clean);
  const noisy = (strength) => (x, y, channel) => clean(x, y, channel) * (1 + strength * (2 * random() - 1));
  const arrays =
    kind === "denoiser"
      ? {
          // Off by 0.2 on average.
          color: picture(width, height, noisy(1)),
          albedo: expected,
          normal: picture(width, height, (_x, _y, channel) => Number(channel === 2)),
        }
      : {
          color: picture(width / 2, height / 2, noisy(0.1)),
          depth: picture(width / 2, height / 2, (x) => 0.9 + 0.05 * x),
          motion: picture(width / 2, height / 2, () => 0),
        };
  return { arrays: { ...arrays, output: new Float32Array(expected.length) }, expected, limit: 0.07 };
}
