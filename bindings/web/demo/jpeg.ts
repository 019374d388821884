// The browser decodes a JPEG's pixels, but tells nothing of its segments.
import { adobeRgbProfile, readIcc } from "./icc.js";
import { joinBytes } from "./picture.js";
import {
  afterSignature,
  type Density,
  decodeWithBrowser,
  EXIF_SIGNATURE,
  INCHES_IN_A_METRE,
  orientationOf,
  type Raster,
  saysAdobeRgb,
} from "./raster.js";

const MARKERS = { jfif: 0xe0, exif: 0xe1, profile: 0xe2, startOfScan: 0xda, fill: 0xff };
/** Baseline, extended and progressive. */
const FRAME_MARKERS = [0xc0, 0xc1, 0xc2];

function* segmentsOf(file: Uint8Array) {
  const view = new DataView(file.buffer, file.byteOffset, file.length);
  for (let at = 2; at + 4 <= file.length && file[at + 1] !== MARKERS.startOfScan; ) {
    const marker = view.getUint8(at + 1);
    const end = marker === MARKERS.fill ? at + 1 : at + 2 + view.getUint16(at + 2);
    yield { marker, body: file.subarray(at + 4, end) };
    at = end;
  }
}

/** After the version, JFIF has a unit of none, inches or centimetres, and two counts. */
function jfifDensity(body: Uint8Array | undefined): Density | undefined {
  if (!body || body.length < 7) return undefined;
  const view = new DataView(body.buffer, body.byteOffset);
  const inches = [0, 1, INCHES_IN_A_METRE / 100][view.getUint8(2)] ?? 0;
  return { x: view.getUint16(3), y: view.getUint16(5), inches };
}

/** The samples are upright already, whatever `orientation` says of the file. */
export async function decodeJpeg(file: Uint8Array<ArrayBuffer>): Promise<Raster> {
  const segments = [...segmentsOf(file)];
  const bodies = (wanted: number, signature: string) =>
    segments.flatMap(({ marker, body }) => (marker === wanted && afterSignature(body, signature)) || []);
  const components = segments.find(({ marker }) => FRAME_MARKERS.includes(marker))?.body[5];
  // Each piece of a profile begins with its number and their count.
  const pieces = bodies(MARKERS.profile, "ICC_PROFILE\0").sort((a, b) => (a[0] ?? 0) - (b[0] ?? 0));
  const exif = bodies(MARKERS.exif, EXIF_SIGNATURE)[0];
  let icc = await readIcc(joinBytes(pieces.map((piece) => piece.subarray(2))), components === 1);
  if (!icc && components === 3 && (await saysAdobeRgb(exif))) icc = await readIcc(adobeRgbProfile(), false);
  return {
    ...(await decodeWithBrowser(new Blob([file]), components === 1 ? 1 : 3, icc)),
    density: jfifDensity(bodies(MARKERS.jfif, "JFIF\0")[0]),
    orientation: await orientationOf(exif),
  };
}
