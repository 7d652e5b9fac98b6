// One round of kernels::Sort, which merges sorted runs of positions in pairs. Each thread finds the
// new place of one position by a binary search in the other run.
//
// Given: kIsFloat.

struct Parameters {
  total: u32,
  length: u32,
  // Of the runs that are merged. The first round has 1, and reads no positions.
  width: u32,
  // The length of a row of y.
  count: u32,
  descending: u32,
  xOffset: u32,
}

@group(0) @binding(0) var<storage, read> x: array<i32>;
@group(0) @binding(1) var<storage, read> positions: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
@group(0) @binding(3) var<uniform> p: Parameters;

fn positionAt(row: u32, slot: u32) -> u32 {
  if (p.width == 1u) { return slot; }
  return positions[row * p.length + slot];
}

// Integers in the order of the elements. Floats are compared by their bits, so that there is an
// order, and so a place for each position, whatever the device makes of NaN.
fn keyAt(row: u32, position: u32) -> i32 {
  let bits = x[p.xOffset + row * p.length + position];
  if (!kIsFloat) { return bits; }
  let magnitude = bits & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) { return 0x7FFFFFFF; }
  return select(magnitude, -magnitude, bits < 0);
}

fn precedes(row: u32, a: u32, b: u32) -> bool {
  let first = keyAt(row, a);
  let second = keyAt(row, b);
  return select((first > second) == (p.descending != 0u), a < b, first == second);
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.total) { return; }
  let row = i / p.length;
  let slot = i % p.length;
  let own = positionAt(row, slot);
  let run = slot / p.width;
  let other = min((run ^ 1u) * p.width, p.length);
  var low = other;
  var high = min(other + p.width, p.length);
  while (low < high) {
    let middle = (low + high) / 2u;
    if (precedes(row, positionAt(row, middle), own)) { low = middle + 1u; } else { high = middle; }
  }
  let merged = (run & ~1u) * p.width + slot % p.width + low - other;
  if (merged < p.count) { y[row * p.count + merged] = own; }
}
