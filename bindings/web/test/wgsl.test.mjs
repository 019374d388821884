// Specialised WGSL against Dawn's own treatment of the same overrides.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { download } from "../bench/measuring.mjs";
import { installDawn } from "./dawn.mjs";
import { MODULES } from "./paths.mjs";

const { parse } = await import(join(MODULES, "wgsl/syntax.js"));
const { specialize } = await import(join(MODULES, "wgsl/specialize.js"));
const { PACKS } = await import(join(MODULES, "kernels/index.js"));

installDawn();
const device = await (await navigator.gpu.requestAdapter()).requestDevice();
after(() => device.destroy());

const THREADS = 4;
const RESULTS = 32;

/** `body` has the overrides `a` and `b`, the thread's number `t`, and `put` for each result. */
const kernelOf = (declarations, body) => `
  @id(0) override a : i32 = i32(0);
  @id(1) override b : i32 = i32(0);
  @binding(0) @group(0) var<storage, read_write> results : array<i32>;
  var<private> next : i32;
  fn put(value : i32) { results[next] = value; next = next + i32(1); return; }
  ${declarations}
  @compute @workgroup_size(${THREADS}, 1, 1)
  fn main(@builtin(local_invocation_index) thread : u32) {
    var t : i32 = i32(thread);
    next = t * ${RESULTS};
    put(a); put(b);
    ${body}
  }`;

async function resultsOf(code, constants) {
  const size = 4 * THREADS * RESULTS;
  const buffer = device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
  const compute = { module: device.createShaderModule({ code }), constants };
  const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute });
  const entries = [{ binding: 0, resource: { buffer } }];
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(1);
  pass.end();
  device.queue.submit([encoder.finish()]);
  return new Int32Array(await download(device, buffer, size));
}

async function assertSame(kernel, ...pairs) {
  for (const [a, b] of pairs) {
    const constants = { 0: a, 1: b };
    const expected = await resultsOf(kernel, constants);
    assert.deepEqual([...expected.subarray(0, 2)], [a, b]);
    assert.deepEqual(
      await resultsOf(specialize(parse(kernel), constants), {}),
      expected,
      `with ${a} and ${b}`,
    );
  }
}

test("integers fold as the device computes them", () =>
  assertSame(
    kernelOf(
      "",
      `var x : i32 = a; var y : i32 = b; var p : u32 = u32(x); var q : u32 = u32(y);
      put(x * y); put(x + y); put(x - y); put(x / y); put(x % y); put(x << q); put(x >> q); put(-x ^ ~y);
      put(i32(p * q)); put(i32(p / q)); put(i32(p % q)); put(i32(p >> q)); put(i32(p < q)); put(i32(x < y));
      put(t * y); put(t / y); put(t % y); put(y - t); put(y / (t + 1)); put(t << q); put(y << thread);
      put(abs(x) + i32(max(p, q))); put(clamp(t, min(x, y), y)); put(select(x, t, y == 0));
      var v : vec4<i32> = vec4<i32>(vec2<i32>(x, y), vec2<i32>(7i)) >> vec4<u32>(1u);
      put(v.wy.y); put(v[t]); put(i32(any(v < vec4<i32>(0i))) + 2i * i32(all(v != vec4<i32>(0i))));
      put(i32((x > 0i) & (t > 1i)) + 2i * i32((t > 1i) | (y > 0i)));`,
    ),
    [-2147483648, -1],
    [-7, 0],
    [123456789, 1],
    [-99, 37],
  ));

test("variables keep their values across branches, loops and switches", () =>
  assertSame(
    kernelOf(
      "",
      `var x : i32 = a; var y : i32 = b; var z : i32;
      if (t == 1i) { x = 5i; z = t * 3i; } else { y = b; z = t * 3i; }
      put(x); put(y); put(z);
      for (;;) { if (t == a) { y = 9i; break; } if (b == 2i) { y = 8i; break; } y = 7i; break; }
      put(y);
      x = 0i;
      for (;;) {
        if (x < t + b) {} else { break; }
        var fresh : i32;
        fresh = fresh + y;
        x = x + 1i;
        if (x == 2i) { continue; }
        for (;;) { if (x == 3i) { break; } y = y + fresh; break; }
      }
      put(x); put(y);
      z = 1i;
      switch (a) { case 1i, 2i: { z = 2i; if (t == 0i) { break; } z = 3i; } default: { z = z + 10i; } }
      switch (t) { case 2i: { z = z * 2i; } default: {} }
      put(z);
      if (t == 3i) { return; }
      put(1i);`,
    ),
    [0, 1],
    [2, 2],
  ));

test("constants pass through structs, arrays, pointers and calls", () =>
  assertSame(
    kernelOf(
      `struct Run { first : i32, steps : vec2<i32>, };
      fn make(first : i32, step : i32) -> Run { var r : Run; r.first = first; r.steps = vec2<i32>(step); return r; }
      fn choose(r : Run, kind : i32) -> Run { if (kind == 0i) { return r; } return make(r.steps.x, kind); }
      fn double(p : ptr<function, i32>) { (*p) = (*p) * 2i; return; }
      fn noisy(kind : i32) -> i32 { if (kind > 1i) { put(77i); } return 4i; }`,
      `var r : Run = make(t, a);
      var s : Run = choose(r, b); put(s.first); put(s.steps.y);
      var u : Run = choose(r, t); put(u.first); put(u.steps.y);
      var before : Run = r;
      r.steps.x = 6i; r.first = b; put(r.steps.x); put(r.steps.y); put(r.first); put(before.steps.x);
      var list : array<array<i32, i32(2)>, i32(2)>;
      list[0i][0i] = a; list[0i][1i] = b; list[1i][0i] = 3i;
      var row : array<i32, i32(2)> = list[0i];
      list[t & 1i][0i] = 40i; put(list[0i][0i]); put(list[1i][0i]); put(list[1i][1i]); put(row[t & 1i]);
      var n : i32 = a; double(&(n)); put(n);
      var four : i32 = noisy(t); put(four);
      var outside : i32 = 2i + b; var bits : u32 = 2139095040u;
      if (t > 9i) { put(row[outside]); put(i32(bitcast<f32>(bits))); }`,
    ),
    [5, 0],
    [-3, 2],
  ));

test("what the constants do not reach is left out", () => {
  const kernel = kernelOf(
    "fn rare(x : i32) -> i32 { if (x > 0i) { return firstLeadingBit(x); } return 0i; }",
    "var unused : i32 = countOneBits(t); var kind : i32 = a >> 4u; if (kind == 1i) { put(rare(t)); }",
  );
  const [without, within] = [15, 16].map((a) => specialize(parse(kernel), { 0: a, 1: 0 }));
  assert.doesNotMatch(without, /firstLeadingBit|countOneBits/);
  assert.match(within, /firstLeadingBit/);
});

test("every kernel of the package can be read", async () => {
  for (const { load } of Object.values(PACKS))
    for (const [name, text] of Object.entries((await load()).texts))
      assert(parse(text).routines.has("main"), name);
});
