// kernels::Scatter: one dispatch that copies x, and then one thread for each update. The updates of
// one element come in any order.
//
// Given: kReplaces, and combined(held, update) on their bits.

struct Parameters {
  copies: u32,
  total: u32,
  inner: u32,
  xOffset: u32,
  rowOffset: u32,
  updateOffset: u32,
}

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read> rows: array<u32>;
@group(0) @binding(2) var<storage, read> updates: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<atomic<u32>>;
@group(0) @binding(4) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.total) { return; }
  if (p.copies != 0u) {
    atomicStore(&y[i], x[p.xOffset + i]);
    return;
  }
  let at = rows[p.rowOffset + i / p.inner] * p.inner + i % p.inner;
  let update = updates[p.updateOffset + i];
  if (kReplaces) {
    atomicStore(&y[at], update);
    return;
  }
  loop {
    let held = atomicLoad(&y[at]);
    if (atomicCompareExchangeWeak(&y[at], held, combined(held, update)).exchanged) { break; }
  }
}
