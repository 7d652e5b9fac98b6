// Normalizes the last axis. One workgroup shares each row,
// so `dispatch` asks for 64 invocations a row.

struct Shape { dims: vec4u, count: u32, rank: u32 }
struct Params { x: Shape, gain: Shape, shift: Shape, y: Shape, epsilon: f32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> gain: array<f32>;
@group(0) @binding(2) var<storage, read> shift: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> p: Params;

const SIZE = 64u;
var<workgroup> partial: array<f32, SIZE>;

// Every thread of the workgroup calls this, and each gets the sum.
fn sumOfAll(thread: u32, own: f32) -> f32 {
  workgroupBarrier();
  partial[thread] = own;
  for (var half = SIZE / 2u; half > 0u; half /= 2u) {
    workgroupBarrier();
    if (thread < half) { partial[thread] += partial[thread + half]; }
  }
  workgroupBarrier();
  return partial[0];
}

@compute @workgroup_size(SIZE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  let n = p.x.dims.w;
  let row = (group.x + group.y * groups.x) * n;
  if (row >= p.x.count) { return; }

  var sum = 0.0;
  for (var i = thread; i < n; i += SIZE) { sum += x[row + i]; }
  let mean = sumOfAll(thread, sum) / f32(n);

  // A second pass, since the mean of squares less the squared mean loses its digits.
  var squares = 0.0;
  for (var i = thread; i < n; i += SIZE) { squares += (x[row + i] - mean) * (x[row + i] - mean); }
  let scale = inverseSqrt(sumOfAll(thread, squares) / f32(n) + p.epsilon);

  for (var i = thread; i < n; i += SIZE) {
    y[row + i] = (x[row + i] - mean) * scale * gain[i] + shift[i];
  }
}
