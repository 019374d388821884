import type { Picture } from "./picture.js";

/** More than any header takes. */
const HEADER_BYTES = 128;

export function readPfm(bytes: ArrayBuffer, label: string): Picture {
  const start = new TextDecoder("latin1").decode(bytes.slice(0, HEADER_BYTES));
  const header = /^P([Ff])\s+([1-9]\d*)\s+([1-9]\d*)\s+(-?)[\d.eE+-]+\r?\s/.exec(start);
  if (!header) throw new Error("its PFM header is damaged");
  const [text, kind, columns, rows, sign] = header;
  const [width, height, stored] = [Number(columns), Number(rows), kind === "F" ? 3 : 1];
  const samples = new DataView(bytes, text.length);
  if (samples.byteLength < 4 * width * height * stored) throw new Error("it is truncated");
  const data = new Float32Array(width * height * 3);
  for (let y = 0, to = 0; y < height; ++y) {
    for (let x = 0; x < width; ++x) {
      const from = ((height - 1 - y) * width + x) * stored;
      for (let channel = 0; channel < 3; ++channel) {
        data[to++] = samples.getFloat32(4 * (from + (channel % stored)), sign === "-");
      }
    }
  }
  return { data, width, height, channels: 3, content: "hdr", label };
}
