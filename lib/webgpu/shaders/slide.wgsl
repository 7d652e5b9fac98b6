// kernels::Slide: depthwise convolutions and pools, one thread for each result.
// Given: activate(v), and kOperation, which is one of these:

const kDepthwise = 0;
const kMax = 1;
const kAverage = 2;
const kAverageWithPadding = 3;

struct Parameters {
  d: Axis,
  h: Axis,
  w: Axis,
  count: u32,
  channels: i32,
  xOffset: i32,
  weightOffset: i32,
  // Negative if there is none.
  biasOffset: i32,
  alpha: f32,
  beta: f32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Parameters;

// The first tap at or after `origin` that lies in [0, size), and the one after the last.
fn reach(axis: Axis, origin: i32, size: i32) -> vec2i {
  let ends = (max(vec2i(-origin, size - origin), vec2i()) + axis.dilation - 1) / axis.dilation;
  return min(ends, vec2i(axis.kernel));
}

fn counted(axis: Axis, origin: i32) -> i32 {
  var taps = reach(axis, origin, axis.size);
  if (kOperation == kAverageWithPadding) {
    taps = reach(axis, origin + axis.padBegin, axis.size + axis.padBegin + axis.padEnd);
  }
  return taps.y - taps.x;
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let index = indexOf(place);
  if (index >= p.count) { return; }
  let channel = i32(index) % p.channels;
  let at = splitPosition(i32(index) / p.channels, p.d.count, p.h.count, p.w.count);
  let origin = at.yzw * vec3i(p.d.stride, p.h.stride, p.w.stride) -
               vec3i(p.d.padBegin, p.h.padBegin, p.w.padBegin);
  let planes = reach(p.d, origin.x, p.d.size);
  let rows = reach(p.h, origin.y, p.h.size);
  let columns = reach(p.w, origin.z, p.w.size);
  var result = select(0.0, -3.40282346e38, kOperation == kMax);
  if (p.biasOffset >= 0) { result = bias[p.biasOffset + channel]; }
  for (var i = planes.x; i < planes.y; i++) {
    for (var j = rows.x; j < rows.y; j++) {
      let plane = at.x * p.d.size + origin.x + i * p.d.dilation;
      let line = plane * p.h.size + origin.y + j * p.h.dilation;
      for (var k = columns.x; k < columns.y; k++) {
        let pixel = line * p.w.size + origin.z + k * p.w.dilation;
        let v = x[p.xOffset + pixel * p.channels + channel];
        if (kOperation == kDepthwise) {
          let tap = (i * p.h.kernel + j) * p.w.kernel + k;
          result = fma(v, weight[p.weightOffset + tap * p.channels + channel], result);
        } else {
          result = select(result + v, max(result, v), kOperation == kMax);
        }
      }
    }
  }
  if (kOperation >= kAverage) {
    result /= f32(counted(p.d, origin.x) * counted(p.h, origin.y) * counted(p.w, origin.z));
  }
  y[index] = activate(result);
}
