// oidn-web reports the tiles of a regular grid, and tells their number beforehand. Midframe's follow the GPU's speed.
import type { Rect } from "../images.js";

const overlap = (a: Rect, b: Rect) =>
  Math.max(Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x), 0) *
  Math.max(Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y), 0);

export class TileGrid {
  readonly #cells: { tile: Rect; missing: number }[] = [];
  #next = 0;

  constructor(width: number, height: number, side: number) {
    for (let y = 0; y < height; y += side) {
      for (let x = 0; x < width; x += side) {
        const tile = { x, y, width: Math.min(side, width - x), height: Math.min(side, height - y) };
        this.#cells.push({ tile, missing: tile.width * tile.height });
      }
    }
  }

  get count(): number {
    return this.#cells.length;
  }

  /** Gives the tiles that are whole now, in order and with their indices. */
  *cover(finished: Rect): Generator<[Rect, number]> {
    for (const cell of this.#cells) cell.missing -= overlap(cell.tile, finished);
    for (let cell = this.#cells[this.#next]; cell?.missing === 0; cell = this.#cells[this.#next])
      yield [cell.tile, this.#next++];
  }
}
