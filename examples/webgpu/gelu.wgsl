// GELU in its tanh form, since WGSL has no erf.

struct Shape { dims: vec4u, count: u32, rank: u32 }
struct Params { x: Shape, y: Shape }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let i = id.x + id.y * groups.x * 64u;
  if (i >= p.y.count) { return; }
  let v = x[i];
  let inner = 0.7978845608 * (v + 0.044715 * v * v * v);
  y[i] = 0.5 * v * (1.0 + tanh(clamp(inner, -10.0, 10.0)));
}
