import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { after } from "node:test";
import { useBrowser } from "../harness.mjs";

const beside = (name) => join(import.meta.dirname, name);

/**
 * Like `useBrowser`, with a stand-in for WebNN in each page, which must have destroyed all that it made.
 * Returns `inPage(traits, body, argument)`. There, the global `standIn` watches and steers the stand-in.
 */
export function useStandIn() {
  const withPage = useBrowser();
  const server = spawn(beside("python.sh"), [beside("compute_server.py")], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  after(() => server.stdin.end());
  const port = Promise.race([
    once(server.stdout, "data").then(Number),
    once(server, "exit").then(() => assert.fail("pywebnn did not start")),
  ]);
  return (traits, body, argument) =>
    withPage(async (page) => {
      await page.evaluate(
        async ([url, traits]) => {
          globalThis.standIn = (await import("/test/webnn_stand_in.mjs")).install(url, traits);
        },
        [`http://127.0.0.1:${await port}`, traits],
      );
      const result = await page.evaluate(body, argument);
      assert.deepEqual(await page.evaluate(() => standIn.misuses), []);
      assert.deepEqual(await page.evaluate(() => standIn.live()), { contexts: 0, graphs: 0, tensors: 0 });
      return result;
    });
}
