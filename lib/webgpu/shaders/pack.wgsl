// kernels::Pack, for a right factor that is not constant. One thread for each packed element.

struct Parameters {
  // Of the group, the output, the tap and the input.
  strides: vec4i,
  count: u32,
  outputs: i32,
  taps: i32,
  inputs: i32,
  weightOffset: i32,
  // Negative if there is none.
  biasOffset: i32,
}

@group(0) @binding(0) var<storage, read> weight: array<f32>;
@group(0) @binding(1) var<storage, read> bias: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> p: Parameters;

@compute @workgroup_size(kThreads)
fn main(place: Place) {
  let index = indexOf(place);
  if (index >= p.count) { return; }
  let at = splitPosition(i32(index), (p.outputs + 15) / 16, 1 + p.taps * p.inputs, 16);
  let output = 16 * at.y + at.w;
  let k = at.z - 1;
  var v = 0.0;
  if (output < p.outputs && k >= 0) {
    v = weight[p.weightOffset + dot(p.strides, vec4i(at.x, output, k / p.inputs, k % p.inputs))];
  } else if (output < p.outputs && p.biasOffset >= 0) {
    v = bias[p.biasOffset + at.x * p.outputs + output];
  }
  y[index] = v;
}
