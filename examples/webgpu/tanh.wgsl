// (e^2x - 1) / (e^2x + 1) is NaN at x = 100, and so is the built-in tanh on some GPUs.
// With e^-2|x| nothing overflows.

struct Shape { dims: vec4u, count: u32, rank: u32 }
struct Params { x: Shape, y: Shape }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let i = id.x + id.y * groups.x * 64u;
  if (i >= p.y.count) { return; }
  let e = exp(-2.0 * abs(x[i]));
  y[i] = sign(x[i]) * (1.0 - e) / (1.0 + e);
}
