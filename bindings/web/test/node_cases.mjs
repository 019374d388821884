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

/** Gives how many passed, and why each failed that was not refused as unsupported. */
export async function judgeNodeCases(midframe, cases, folder) {
  const verdicts = { passed: 0, failures: [] };
  for (const one of cases) {
    try {
      const outputs = await runCase(midframe, one, readerOf(folder));
      if (outputs.every((output) => matches(output, one))) verdicts.passed += 1;
      else verdicts.failures.push(`${one.name} is wrong`);
    } catch (error) {
      if (error.code !== "unsupported") verdicts.failures.push(`${one.name}: ${error.message}`);
    }
  }
  return verdicts;
}
