// 1 / (1 + e^-x), written so that the exponent is never positive.

struct Shape { dims: vec4u, count: u32, rank: u32 }
struct Params { x: Shape, y: Shape }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let i = id.x + id.y * groups.x * 64u;
  if (i >= p.y.count) { return; }
  let e = exp(-abs(x[i]));
  y[i] = select(e, 1.0, x[i] >= 0.0) / (1.0 + e);
}
