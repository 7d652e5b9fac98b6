// In front of every built-in shader. A dispatch of more workgroups than one dimension takes goes on
// in the second.

const kThreads = 256u;

struct Place {
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) thread: u32,
}

fn groupOf(place: Place) -> u32 { return place.group.x + place.group.y * place.groups.x; }
fn indexOf(place: Place) -> u32 { return groupOf(place) * kThreads + place.thread; }

// As kernels::Axis. It fills 32 bytes, so that it can stand in a uniform.
struct Axis {
  @align(16) size: i32,
  count: i32,
  kernel: i32,
  stride: i32,
  dilation: i32,
  padBegin: i32,
  @size(8) padEnd: i32,
}

// Image, depth, row and column.
fn splitPosition(position: i32, depth: i32, height: i32, width: i32) -> vec4i {
  let line = position / width;
  let plane = line / height;
  return vec4i(plane / depth, plane % depth, line % height, position % width);
}
