// An ICC profile as the command's code wants it, from a build of Little CMS that offers little but transforms.

export interface Icc {
  bytes: Uint8Array;
  /** For a profile of lookup tables: from stored RGB to sRGB, unclipped. */
  toSrgb?(rgb: Float32Array): Float32Array;
  /** For any other: the XYZ of each 16-bit code's grey, and unless the profile is grey, of the three primaries. */
  ramp?: Float32Array;
  colorants?: number[];
}

const CODES = 65536;
const RELATIVE_COLORIMETRIC = 1;
const BLACK_POINT_COMPENSATION = 0x2000;

const signature = (name: string) => new DataView(new TextEncoder().encode(name).buffer).getUint32(0);

/** The least that version 2 of ICC asks of a display's profile. This Little CMS cannot write one. */
export function adobeRgbProfile(): Uint8Array {
  const fixed = (...numbers: number[]) => numbers.map((number) => Math.round(number * 0x10000));
  const xyz = (...numbers: number[]) => [signature("XYZ "), 0, ...fixed(...numbers)];
  const white = [0.9642, 1, 0.8249];
  const gamma = [signature("curv"), 0, 1, 563 << 16];
  const tags = Object.entries({
    desc: [signature("desc"), 0, 4, signature("DCF\0"), ...Array<number>(20).fill(0)],
    cprt: [signature("text"), 0, signature("CC0\0")],
    wtpt: xyz(...white),
    rXYZ: xyz(0.60974, 0.31111, 0.01947),
    gXYZ: xyz(0.20528, 0.62567, 0.06087),
    bXYZ: xyz(0.14919, 0.06322, 0.74457),
    ...{ rTRC: gamma, gTRC: gamma, bTRC: gamma },
  });
  const words = Array<number>(33 + 3 * tags.length).fill(0);
  const put = (at: number, ...values: number[]) => words.splice(at, values.length, ...values);
  put(2, 0x02100000, ...["mntr", "RGB ", "XYZ "].map(signature));
  put(9, signature("acsp"));
  put(17, ...fixed(...white));
  put(32, tags.length);
  for (const [index, [name, body]] of tags.entries()) {
    put(33 + 3 * index, signature(name), 4 * words.length, 4 * body.length);
    words.push(...body);
  }
  put(0, 4 * words.length);
  return Uint8Array.from(words.flatMap((word) => [word >> 24, word >> 16, word >> 8, word]));
}

/** Like the command, passes over a profile that cannot be used. */
export async function readIcc(bytes: Uint8Array | undefined, isGrey: boolean): Promise<Icc | undefined> {
  if (!bytes?.length) return undefined;
  const lcms = await (await import("lcms-wasm")).instantiate();
  const profile = lcms.cmsOpenProfileFromMem(bytes, bytes.length);
  if (!profile || lcms.cmsGetColorSpaceASCII(profile) !== (isGrey ? "GRAY" : "RGB")) return undefined;
  const floatsOf = (space: number) => lcms.cmsFormatterForColorspaceOfProfile(space, 4, 1);
  const transformTo = (space: number, flags: number) =>
    lcms.cmsCreateTransform(profile, floatsOf(profile), space, floatsOf(space), RELATIVE_COLORIMETRIC, flags);

  if (!isGrey && lcms.cmsReadTag(profile, signature("A2B0"))) {
    const transform = transformTo(lcms.cmsCreate_sRGBProfile(), BLACK_POINT_COMPENSATION);
    return transform
      ? { bytes, toSrgb: (rgb) => lcms.cmsDoTransform(transform, rgb, rgb.length / 3) }
      : undefined;
  }
  const transform = transformTo(lcms.cmsCreateXYZProfile(), 0);
  if (!transform) return undefined;
  const channels = isGrey ? 1 : 3;
  const greys = Float32Array.from(
    { length: CODES * channels },
    (_, i) => Math.floor(i / channels) / (CODES - 1),
  );
  const primary = (name: string) => [...(lcms.cmsReadTag_XYZ(profile, signature(name)) ?? [0, 0, 0])];
  const colorants = isGrey ? undefined : ["rXYZ", "gXYZ", "bXYZ"].flatMap(primary);
  return { bytes, ramp: lcms.cmsDoTransform(transform, greys, CODES), colorants };
}
