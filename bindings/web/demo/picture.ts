export interface Picture {
  /** Rows from the top. */
  data: Float32Array<ArrayBuffer>;
  width: number;
  height: number;
  channels: 3 | 4;
  /** "hdr" is linear with premultiplied alpha, and "srgb" is as an integer file holds it, in [0, 1]. */
  content: "hdr" | "srgb";
  /** Where it came from, for the user. */
  label: string;
}

export const ROLES = ["input", "albedo", "normal"] as const;
export type Role = (typeof ROLES)[number];
export type Pictures = Partial<Record<Role, Picture>>;

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

export function toLinear(value: number): number {
  return value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
}

function toSrgb(value: number): number {
  return value <= 0.0031308 ? 12.92 * value : 1.055 * value ** (1 / 2.4) - 0.055;
}

/** For a screen. Light beyond white is clipped. */
export function toImageData({ data, width, channels, content }: Picture, part: Rectangle): ImageData {
  const image = new ImageData(part.width, part.height);
  let to = 0;
  for (let y = part.y; y < part.y + part.height; ++y) {
    for (let x = part.x; x < part.x + part.width; ++x) {
      const from = (y * width + x) * channels;
      const alpha = channels === 4 ? (data[from + 3] as number) : 1;
      for (let channel = 0; channel < 3; ++channel) {
        const value = data[from + channel] as number;
        image.data[to++] = 255 * (content === "hdr" ? toSrgb(value / (alpha || 1)) : value);
      }
      image.data[to++] = 255 * alpha;
    }
  }
  return image;
}
