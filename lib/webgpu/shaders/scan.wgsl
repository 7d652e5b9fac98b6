// One round of kernels::Scan. Each thread adds `terms` elements that are `distance` apart, so the
// stretch that an element sums up grows by that factor with each round.
//
// Given: the type T, and added(a, b).

struct Parameters {
  total: u32,
  length: i32,
  inner: i32,
  terms: i32,
  // These two are negative for sums that begin at the front.
  distance: i32,
  shift: i32,
  xOffset: i32,
}

@group(0) @binding(0) var<storage, read> x: array<T>;
@group(0) @binding(1) var<storage, read_write> y: array<T>;
@group(0) @binding(2) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.total) { return; }
  let own = i32(i) / p.inner % p.length;
  var sum = T();
  var at = own + p.shift;
  for (var term = 0; term < p.terms && at >= 0 && at < p.length; term++) {
    sum = added(sum, x[p.xOffset + i32(i) + (at - own) * p.inner]);
    at += p.distance;
  }
  y[i] = sum;
}
