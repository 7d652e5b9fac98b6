// kernels::Warp, one thread for each result.
//
// Given: kMode and kPadding.

const kNearest = 0;
const kLinear = 1;
const kCubic = 2;
const kZeros = 0;
const kBorder = 1;
const kReflection = 2;

struct Parameters {
  sizes: vec3i,
  rank: i32,
  total: u32,
  channels: i32,
  points: i32,
  alignCorners: i32,
  xOffset: i32,
  gridOffset: i32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> grid: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Parameters;

// Along one axis. A negative pixel is a zero.
struct Taps {
  pixels: vec4i,
  weights: vec4f,
  count: i32,
}

fn paddedPixel(at: i32, size: i32) -> i32 {
  if (at >= 0 && at < size) { return at; }
  if (kPadding == kZeros) { return -1; }
  if (kPadding == kBorder || size == 1) { return clamp(at, 0, size - 1); }
  let period = 2 * (size - p.alignCorners);
  let phase = select(at, p.alignCorners - 1 - at, at < 0) % period;
  return select(period - phase - 1 + p.alignCorners, phase, phase < size);
}

fn keysNear(d: f32) -> f32 { return (1.25 * d - 2.25) * d * d + 1.0; }
fn keysFar(d: f32) -> f32 { return -0.75 * (d - 1.0) * (d - 2.0) * (d - 2.0); }

fn tapsOf(point: i32, axis: i32) -> Taps {
  var taps = Taps(vec4i(), vec4f(1.0), 1);
  if (2 - axis >= p.rank) { return taps; }
  let size = f32(p.sizes[axis]);
  let shifted = grid[p.gridOffset + point * p.rank + 2 - axis] + 1.0;
  let at = clamp(
      select((shifted * size - 1.0) / 2.0, shifted / 2.0 * (size - 1.0), p.alignCorners != 0),
      -1e9, 1e9);
  let part = at - floor(at);
  var first = i32(floor(at));
  if (kMode == kNearest) {
    first = i32(round(at));
  } else if (kMode == kLinear) {
    taps.count = 2;
    taps.weights = vec4f(1.0 - part, part, 0.0, 0.0);
  } else {
    first -= 1;
    taps.count = 4;
    taps.weights =
        vec4f(keysFar(1.0 + part), keysNear(part), keysNear(1.0 - part), keysFar(2.0 - part));
  }
  for (var i = 0; i < taps.count; i++) { taps.pixels[i] = paddedPixel(first + i, p.sizes[axis]); }
  return taps;
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let index = indexOf(place);
  if (index >= p.total) { return; }
  let point = i32(index) / p.channels;
  let start = p.xOffset + i32(index) % p.channels;
  var depth = tapsOf(point, 0);
  var height = tapsOf(point, 1);
  var width = tapsOf(point, 2);
  var sum = 0.0;
  for (var i = 0; i < depth.count; i++) {
    let plane = point / p.points * p.sizes.x + depth.pixels[i];
    for (var j = 0; j < height.count; j++) {
      let line = plane * p.sizes.y + height.pixels[j];
      for (var k = 0; k < width.count; k++) {
        if (min(min(depth.pixels[i], height.pixels[j]), width.pixels[k]) < 0) { continue; }
        sum += depth.weights[i] * height.weights[j] * width.weights[k] *
               x[start + (line * p.sizes.z + width.pixels[k]) * p.channels];
      }
    }
  }
  y[index] = sum;
}
