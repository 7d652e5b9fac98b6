// kernels::Take, one thread for each result.

struct Parameters {
  total: u32,
  size: i32,
  count: i32,
  inner: i32,
  xOffset: i32,
  indexOffset: i32,
}

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read> indices: array<i32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
@group(0) @binding(3) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.total) { return; }
  let at = splitPosition(i32(i), 1, p.count, p.inner);
  let index = checkedIndex(indices[p.indexOffset + at.z], p.size);
  y[i] = x[p.xOffset + (at.x * p.size + index) * p.inner + at.w];
}
