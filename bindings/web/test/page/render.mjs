/** For a fixture's `render`: the options for `createDenoiser`, and the job for `denoise`. */
export async function loadRender({ url, width, height, options }) {
  const guides = (options.guides ?? "none").split("-").filter((name) => name !== "none");
  const job = {};
  for (const name of ["input", ...guides]) {
    const data = new Float32Array(await (await fetch(`${url}/${name}.f32`)).arrayBuffer());
    job[name] = { data, width, height, channels: 3 };
  }
  return { options: { width, height, ...options }, job };
}
