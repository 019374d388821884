// Judges cases of ONNX's node tests, outside a browser.
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { runCase } from "./page/models.mjs";

// The tolerance of ONNX's own test runner.
const isClose = (x, wanted) => Object.is(x, wanted) || Math.abs(x - wanted) <= 1e-7 + 1e-3 * Math.abs(wanted);

function matches({ actual, expected }) {
  const agree = actual.type.startsWith("float") ? isClose : Object.is;
  return (
    `${actual.type} ${actual.shape}` === `${expected.type} ${expected.shape}` &&
    actual.elements.every((x, i) => agree(x, expected.elements[i]))
  );
}

/** Gives how many passed, and why each failed that was not refused as unsupported. */
export async function judgeNodeCases(midframe, cases, folder) {
  const read = async (url) => new Uint8Array(await readFile(join(folder, basename(url)))).buffer;
  const verdicts = { passed: 0, failures: [] };
  for (const one of cases) {
    try {
      if ((await runCase(midframe, one, read)).every(matches)) verdicts.passed += 1;
      else verdicts.failures.push(`${one.name} is wrong`);
    } catch (error) {
      if (error.code !== "unsupported") verdicts.failures.push(`${one.name}: ${error.message}`);
    }
  }
  return verdicts;
}
