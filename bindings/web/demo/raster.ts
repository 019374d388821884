// A picture of integers, with what its file says about showing it.
import exifr from "exifr";
import type { Icc } from "./icc.js";

/** Pixels to a unit, across and down. With a unit of 0 inches, only their ratio counts. */
export interface Density {
  x: number;
  y: number;
  inches: number;
}

export const INCHES_IN_A_METRE = 100 / 2.54;

export interface Raster {
  width: number;
  height: number;
  channels: number;
  depth: 8 | 16;
  /** Whole pixels, in the machine's byte order. */
  samples: Uint8Array;
  icc?: Icc;
  density?: Density;
  /** Exif's, from 1 to 8. */
  orientation: number;
}

export const UPRIGHT = 1;

/** `exif` begins with its byte order. Upright where it says nothing, or nonsense. */
export async function orientationOf(exif: Uint8Array | undefined): Promise<number> {
  const value = exif && (await exifr.orientation(exif.slice()).catch(() => undefined));
  return value && value >= 1 && value <= 8 ? value : UPRIGHT;
}

/** As `exif_says_adobe_rgb` in the command. */
export async function saysAdobeRgb(exif: Uint8Array | undefined): Promise<boolean> {
  const options = { interop: true, translateValues: false };
  const tags = exif && (await exifr.parse(exif.slice(), options).catch(() => undefined));
  return tags?.ColorSpace === 2 || (tags?.ColorSpace === 0xffff && tags.InteropIndex === "R03");
}

/** What follows `signature`, if the bytes begin with it. */
export function afterSignature(bytes: Uint8Array, signature: string): Uint8Array | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, signature.length));
  return start === signature ? bytes.subarray(signature.length) : undefined;
}

export const EXIF_SIGNATURE = "Exif\0\0";

/** The browser turns the picture upright. With a profile it leaves the colours as stored; else it makes them sRGB. */
export async function decodeWithBrowser(file: Blob, channels: 1 | 3 | 4, icc?: Icc): Promise<Raster> {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: icc ? "none" : "default" }).catch(
    () => {
      throw new Error("it is damaged, or is not an EXR, PFM, Radiance HDR, PNG, JPEG or WebP image");
    },
  );
  const { width, height } = bitmap;
  const canvas = new OffscreenCanvas(width, height).getContext("2d") as OffscreenCanvasRenderingContext2D;
  canvas.drawImage(bitmap, 0, 0);
  bitmap.close();
  const { data } = canvas.getImageData(0, 0, width, height);
  const samples = new Uint8Array(width * height * channels).map(
    (_, i) => data[4 * Math.floor(i / channels) + (i % channels)] as number,
  );
  return { width, height, channels, depth: 8, samples, icc, orientation: UPRIGHT };
}
