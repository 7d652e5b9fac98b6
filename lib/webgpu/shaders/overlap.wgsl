// kernels::Overlap: the second half of a transposed convolution, one thread for each result.

struct Parameters {
  d: Axis,
  h: Axis,
  w: Axis,
  count: u32,
  groups: i32,
  channels: i32,
  // Negative if there is none.
  biasOffset: i32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> bias: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Parameters;

// The window whose `tap` lies at this position; negative if there is none.
fn windowAt(axis: Axis, position: i32, tap: i32) -> i32 {
  let start = position + axis.padBegin - tap * axis.dilation;
  let window = start / axis.stride;
  return select(-1, window, start >= 0 && window * axis.stride == start && window < axis.count);
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let index = indexOf(place);
  if (index >= p.count) { return; }
  let width = p.groups * p.channels;
  let channel = i32(index) % width;
  let at = splitPosition(i32(index) / width, p.d.size, p.h.size, p.w.size);
  let taps = p.d.kernel * p.h.kernel * p.w.kernel;
  var sum = 0.0;
  if (p.biasOffset >= 0) { sum = bias[p.biasOffset + channel]; }
  for (var tap = 0; tap < taps; tap++) {
    let t = splitPosition(tap, p.d.kernel, p.h.kernel, p.w.kernel);
    let found = vec3i(windowAt(p.d, at.y, t.y), windowAt(p.h, at.z, t.z), windowAt(p.w, at.w, t.w));
    if (any(found < vec3i())) { continue; }
    let window = ((at.x * p.d.count + found.x) * p.h.count + found.y) * p.w.count + found.z;
    let group = window * p.groups + channel / p.channels;
    sum += x[(group * taps + tap) * p.channels + channel % p.channels];
  }
  y[index] = sum;
}
