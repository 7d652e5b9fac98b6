// kernels::Conv, and so every matrix product. A workgroup computes 64 positions by 64 outputs, and
// each thread 4 by 4 of them, from slabs of 16 taps and inputs that pass through workgroup memory.
// With several `parts`, each sums a share of the slabs, and conv_sum.wgsl finishes.
//
// Given: activate(v), and kAligned, which says that x can be read as whole vectors.

struct Parameters {
  d: Axis,
  h: Axis,
  w: Axis,
  positions: i32,
  inputs: i32,
  outputs: i32,
  groups: i32,
  parts: i32,
  slabsPerPart: i32,
  xOffset: i32,
  xPixel: i32,
  xGroup: i32,
  yPixel: i32,
  yGroup: i32,
  alpha: f32,
  beta: f32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> xVectors: array<vec4f>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Parameters;

// By position and then by fours of the slab; by row of the slab and then by fours of outputs.
var<workgroup> left: array<vec4f, 256>;
var<workgroup> right: array<vec4f, 256>;

var<private> sums: mat4x4f;

// The image, and where the window that this thread fetches begins.
var<private> corner: vec4i;
var<private> xStart: i32;
var<private> depth: i32;

// Where element k of the window lies in x; negative in the padding.
fn addressOf(k: i32) -> i32 {
  let tap = i32(u32(k) / u32(p.inputs));
  let line = i32(u32(tap) / u32(p.w.kernel));
  let plane = i32(u32(line) / u32(p.h.kernel));
  let taps = vec3i(plane, line - plane * p.h.kernel, tap - line * p.w.kernel);
  let at = corner.yzw + taps * vec3i(p.d.dilation, p.h.dilation, p.w.dilation);
  let inside = k < depth && all(vec3u(at) < vec3u(vec3i(p.d.size, p.h.size, p.w.size)));
  let pixel = ((corner.x * p.d.size + at.x) * p.h.size + at.y) * p.w.size + at.z;
  return select(-1, xStart + pixel * p.xPixel + k - tap * p.inputs, inside);
}

fn element(k: i32) -> f32 {
  let at = addressOf(k);
  return select(0.0, x[max(at, 0)], at >= 0);
}

fn fetchLeft(k: i32) -> vec4f {
  if (!kAligned) { return vec4f(element(k), element(k + 1), element(k + 2), element(k + 3)); }
  let at = addressOf(k);
  return select(vec4f(), xVectors[max(at, 0) >> 2u], at >= 0);
}

fn fetchRight(column: i32, k: i32) -> vec4f {
  return select(vec4f(), weights[column + 4 * (1 + min(k, depth - 1))], k < depth);
}

fn added(sum: vec4f, a: vec4f, b: mat4x4f) -> vec4f {
  return fma(a.wwww, b[3], fma(a.zzzz, b[2], fma(a.yyyy, b[1], fma(a.xxxx, b[0], sum))));
}

fn multiplyFour(row: u32, column: u32, four: u32) {
  let at = 64u * four + column;
  let b = mat4x4f(right[at], right[at + 16u], right[at + 32u], right[at + 48u]);
  sums[0] = added(sums[0], left[4u * row + four], b);
  sums[1] = added(sums[1], left[4u * row + 64u + four], b);
  sums[2] = added(sums[2], left[4u * row + 128u + four], b);
  sums[3] = added(sums[3], left[4u * row + 192u + four], b);
}

fn storeRow(start: i32, position: i32, width: i32, sum: vec4f) {
  if (position >= p.positions) { return; }
  var v = sum;
  if (p.parts == 1) { v = vec4f(activate(v.x), activate(v.y), activate(v.z), activate(v.w)); }
  let at = start + position * p.yPixel;
  if (width > 0) { y[at] = v.x; }
  if (width > 1) { y[at + 1] = v.y; }
  if (width > 2) { y[at + 2] = v.z; }
  if (width > 3) { y[at + 3] = v.w; }
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let tiles = (vec2i(p.positions, p.outputs) + 63) / 64;
  let tile = splitPosition(i32(groupOf(place)), p.groups, tiles.x, tiles.y);
  let part = tile.x;
  let group = tile.y;
  if (part >= p.parts) { return; }
  let thread = i32(place.thread);
  let row = place.thread / 16u;
  let column = place.thread % 16u;
  let output = 64 * tile.w + 4 * i32(column);

  // Threads beyond the edge repeat the last position or output, and store nothing.
  depth = p.d.kernel * p.h.kernel * p.w.kernel * p.inputs;
  let window = min(64 * tile.z + thread / 4, p.positions - 1);
  corner = splitPosition(window, p.d.count, p.h.count, p.w.count);
  corner *= vec4i(1, p.d.stride, p.h.stride, p.w.stride);
  corner -= vec4i(0, p.d.padBegin, p.h.padBegin, p.w.padBegin);
  xStart = p.xOffset + group * p.xGroup;
  let fetched = min(output, p.outputs - 1);
  let bias = (group * ((p.outputs + 15) / 16) + fetched / 16) * (1 + depth) * 4 + fetched % 16 / 4;
  let start = select(vec4f(), weights[bias], part == 0);
  sums = mat4x4f(start, start, start, start);

  // The next slab is on its way while this one is multiplied.
  let first = 16 * part * p.slabsPerPart;
  let last = min(first + 16 * p.slabsPerPart, depth);
  var nextLeft = fetchLeft(first + 4 * (thread % 4));
  var nextRight = fetchRight(bias, first + i32(row));
  for (var k = first; k < last; k += 16) {
    left[place.thread] = nextLeft;
    right[place.thread] = nextRight;
    workgroupBarrier();
    nextLeft = fetchLeft(k + 16 + 4 * (thread % 4));
    nextRight = fetchRight(bias, k + 16 + i32(row));
    multiplyFour(row, column, 0u);
    multiplyFour(row, column, 1u);
    multiplyFour(row, column, 2u);
    multiplyFour(row, column, 3u);
    workgroupBarrier();
  }

  let at = part * p.positions * p.outputs * p.groups + group * p.yGroup + output;
  let position = 64 * tile.z + i32(row);
  storeRow(at, position, p.outputs - output, sums[0]);
  storeRow(at, position + 16, p.outputs - output, sums[1]);
  storeRow(at, position + 32, p.outputs - output, sums[2]);
  storeRow(at, position + 48, p.outputs - output, sums[3]);
}
