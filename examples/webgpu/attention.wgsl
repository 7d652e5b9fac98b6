// softmax(q k^T / sqrt(d)) v, one invocation for each element of the result. The softmax is kept
// relative to the largest score so far, so it needs one pass and no buffer, and cannot overflow.

struct Shape { dims: vec4u, count: u32, rank: u32 }
struct Params { q: Shape, k: Shape, v: Shape, y: Shape }

@group(0) @binding(0) var<storage, read> q: array<f32>;
@group(0) @binding(1) var<storage, read> k: array<f32>;
@group(0) @binding(2) var<storage, read> v: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Params;

fn score(query: u32, key: u32) -> f32 {
  let depth = p.q.dims.w;
  var sum = 0.0;
  for (var i = 0u; i < depth; i++) { sum += q[query * depth + i] * k[key * depth + i]; }
  return sum / sqrt(f32(depth));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let i = id.x + id.y * groups.x * 64u;
  if (i >= p.y.count) { return; }
  let width = p.v.dims.w;
  let query = i / width;
  let firstKey = query / p.q.dims.z * p.k.dims.z;

  var largest = -3e38;
  var total = 0.0;
  var sum = 0.0;
  for (var key = firstKey; key < firstKey + p.k.dims.z; key++) {
    let s = score(query, key);
    let fade = exp(min(largest - s, 0.0));
    let weight = exp(min(s - largest, 0.0));
    largest = max(largest, s);
    total = total * fade + weight;
    sum = sum * fade + weight * v[key * width + i % width];
  }
  y[i] = sum / total;
}
