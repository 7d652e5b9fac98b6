// kernels::Locate, one thread for each tuple.

struct Parameters {
  // The size, and the strides of the tuples and of the origin.
  loops: array<vec4i, 12>,
  // The size and the step.
  axes: array<vec4i, 12>,
  total: u32,
  loopCount: i32,
  axisCount: i32,
  tupleStep: i32,
  tupleOffset: i32,
}

@group(0) @binding(0) var<storage, read> tuples: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
@group(0) @binding(2) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.total) { return; }
  var rest = i32(i);
  var at = vec2i(p.tupleOffset, 0);
  for (var level = p.loopCount - 1; level >= 0; level--) {
    at += rest % p.loops[level].x * p.loops[level].yz;
    rest /= p.loops[level].x;
  }
  for (var axis = 0; axis < p.axisCount; axis++) {
    at.y += checkedIndex(tuples[at.x + axis * p.tupleStep], p.axes[axis].x) * p.axes[axis].y;
  }
  y[i] = at.y;
}
