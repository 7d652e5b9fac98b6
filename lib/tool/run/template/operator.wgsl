// @NAME@. It must compute what the body in @STEM@.json does.

struct Shape {
  dims: vec4u,  // The last four axes. Missing ones are 1, and further ones count into dims.x.
  count: u32,
  rank: u32,
}

// The shape of each input and of the output, then the params in their order.
struct Params {
  x: Shape,
  y: Shape,
  slope: f32,
}

// Each input, the output, then the uniform. Arrays are row-major.
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Params;

const SIZE = 64u;

@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  // Beyond 65,535 workgroups, the dispatch goes on in a second dimension.
  let i = id.x + id.y * groups.x * SIZE;
  if (i >= p.y.count) { return; }
  y[i] = max(x[i], p.slope * x[i]);
}
