// Judges cases of ONNX's node tests, outside a browser.
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { runCase } from "./page/models.mjs";

function matches({ actual, expected }, { rtol, atol }) {
  const isClose = (x, y) => Object.is(x, y) || Math.abs(x - y) <= atol + rtol * Math.abs(y);
  const agree = actual.type.startsWith("float") ? isClose : Object.is;
  return (
    `${actual.type} ${actual.shape}` === `${expected.type} ${expected.shape}` &&
    actual.elements.every((x, i) => agree(x, expected.elements[i]))
  );
}

/** Reads a fixture by its URL, for `runCase`. */
export const readerOf = (folder) => async (url) =>
  new Uint8Array(await readFile(join(folder, basename(url)))).buffer;

/** Gives the reason for each case that is wrong or refused. */
export async function failuresAmong(midframe, cases, folder) {
  const failures = [];
  for (const one of cases) {
    try {
      const outputs = await runCase(midframe, one, readerOf(folder));
      if (!outputs.every((output) => matches(output, one))) failures.push(`${one.name} is wrong`);
    } catch (error) {
      failures.push(`${one.name}: ${error.message}`);
    }
  }
  return failures;
}
