// kernels::Reduce, and so Softmax and the normalizations. `lanes` threads share each result.
//
// Given: the type T, and
//   merged(a, b)  two partial results as one,
//   finished(a)   the bits to store.

struct Partial {
  value: T,
  // Where a search found it. Negative if there has been no element.
  at: i32,
}

struct Parameters {
  count: u32,
  length: u32,
  inner: u32,
  lanes: u32,
  xOffset: u32,
  // The result of a reduction of nothing.
  neutral: u32,
}

@group(0) @binding(0) var<storage, read> x: array<T>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> p: Parameters;

var<workgroup> partials: array<Partial, kThreads>;

fn joined(a: Partial, b: Partial) -> Partial {
  if (a.at < 0) { return b; }
  if (b.at < 0) { return a; }
  return merged(a, b);
}

fn better(a: Partial, b: Partial, largest: bool, last: bool) -> Partial {
  let wins = select(b.value < a.value, a.value < b.value, largest);
  if (wins || (a.value == b.value && (a.at < b.at) == last)) { return b; }
  return a;
}

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  // Neighbouring threads read neighbouring elements.
  let results = kThreads / p.lanes;
  let along = p.inner == 1u;
  let lane = select(place.thread / results, place.thread % p.lanes, along);
  let apart = select(results, 1u, along);
  let result = select(place.thread % results, place.thread / p.lanes, along);
  let index = groupOf(place) * results + result;

  var own = Partial(T(), -1);
  let start = p.xOffset + index / p.inner * p.length * p.inner + index % p.inner;
  for (var i = lane; i < p.length && index < p.count; i += p.lanes) {
    own = joined(own, Partial(x[start + i * p.inner], i32(i)));
  }
  for (var half = p.lanes / 2u; half > 0u; half /= 2u) {
    partials[place.thread] = own;
    workgroupBarrier();
    if (lane < half) { own = joined(own, partials[place.thread + half * apart]); }
    workgroupBarrier();
  }
  if (lane == 0u && index < p.count) { y[index] = select(finished(own), p.neutral, own.at < 0); }
}
