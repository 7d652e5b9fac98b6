// Adds up the parts of a convolution. Given: activate(v).

struct Parameters {
  count: u32,
  parts: u32,
  alpha: f32,
  beta: f32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let i = indexOf(place);
  if (i >= p.count) { return; }
  var sum = 0.0;
  for (var part = 0u; part < p.parts; part++) { sum += x[part * p.count + i]; }
  y[i] = activate(sum);
}
