// One function for each kernels::Unary::Function and kernels::Binary::Operation, on each type that
// has it. Integers have 32 bits here, so a result that needs more is reported.

@group(1) @binding(0) var<storage, read_write> fault: atomic<u32>;

// As in session.cpp.
const kOverflow = 1u;
const kDivisionByZero = 2u;
const kBadIndex = 3u;

fn expect(holds: bool, otherwise: u32) {
  if (!holds) { atomicMax(&fault, otherwise); }
}

// An index may count from the end.
fn checkedIndex(index: i32, size: i32) -> i32 {
  let inside = index >= -size && index < size;
  expect(inside, kBadIndex);
  return select(0, select(index, index + size, index < 0), inside);
}

fn f32Abs(v: f32) -> f32 { return abs(v); }
fn f32Neg(v: f32) -> f32 { return -v; }
fn f32Sign(v: f32) -> f32 { return sign(v); }
fn f32Not(v: f32) -> f32 { return f32(v == 0.0); }
fn f32Floor(v: f32) -> f32 { return floor(v); }
fn f32Ceil(v: f32) -> f32 { return ceil(v); }
fn f32Round(v: f32) -> f32 { return round(v); }
fn f32Sqrt(v: f32) -> f32 { return sqrt(v); }
fn f32Reciprocal(v: f32) -> f32 { return 1.0 / v; }
fn f32Log(v: f32) -> f32 { return log(v); }
fn f32Erf(v: f32) -> f32 {
  let series = 1.12837917 * v * (1.0 - v * v * (1.0 / 3.0 - v * v * 0.1));
  return select(sign(v) * (1.0 - erfTail(v)), series, abs(v) < 0.1);
}
fn f32Sin(v: f32) -> f32 { return sin(withinOneTurn(v)); }
fn f32Cos(v: f32) -> f32 { return cos(withinOneTurn(v)); }
fn f32Tan(v: f32) -> f32 { return tan(withinOneTurn(v)); }
fn f32Asin(v: f32) -> f32 { return atan2(v, sqrt((1.0 - v) * (1.0 + v))); }
fn f32Acos(v: f32) -> f32 { return atan2(sqrt((1.0 - v) * (1.0 + v)), v); }
fn f32Atan(v: f32) -> f32 { return atan(v); }
fn f32Sinh(v: f32) -> f32 { return 0.5 * (expMinusOne(v) - expMinusOne(-v)); }
fn f32Cosh(v: f32) -> f32 { return cosh(v); }
fn f32Asinh(v: f32) -> f32 { return sign(v) * asinh(abs(v)); }
fn f32Acosh(v: f32) -> f32 { return acosh(v); }
fn f32Atanh(v: f32) -> f32 { return atanh(v); }

// WGSL promises nothing for angles beyond pi.
fn withinOneTurn(v: f32) -> f32 {
  let turns = round(v * 0.159154943);
  return fma(turns, -0.00193530717, fma(turns, -6.28125, v));
}

fn f32Add(a: f32, b: f32) -> f32 { return a + b; }
fn f32Sub(a: f32, b: f32) -> f32 { return a - b; }
fn f32Mul(a: f32, b: f32) -> f32 { return a * b; }
fn f32Div(a: f32, b: f32) -> f32 { return a / b; }
fn f32Max(a: f32, b: f32) -> f32 { return max(a, b); }
fn f32Min(a: f32, b: f32) -> f32 { return min(a, b); }
// WGSL's pow takes no negative base, and is not exact for whole exponents.
fn f32Pow(a: f32, b: f32) -> f32 {
  if (b != floor(b) || abs(b) > 1e9) { return pow(a, b); }
  var result = 1.0;
  var power = a;
  for (var rest = u32(abs(b)); rest > 0u; rest >>= 1u) {
    if ((rest & 1u) != 0u) { result *= power; }
    power *= power;
  }
  return select(result, 1.0 / result, b < 0.0);
}
fn f32PRelu(a: f32, b: f32) -> f32 { return select(a, a * b, a < 0.0); }
fn f32Rem(a: f32, b: f32) -> f32 { return a % b; }
fn f32Mod(a: f32, b: f32) -> f32 { return a - b * floor(a / b); }
fn f32Equal(a: f32, b: f32) -> f32 { return f32(a == b); }
fn f32NotEqual(a: f32, b: f32) -> f32 { return f32(a != b); }
fn f32Less(a: f32, b: f32) -> f32 { return f32(a < b); }
fn f32LessOrEqual(a: f32, b: f32) -> f32 { return f32(a <= b); }

fn i32Abs(v: i32) -> i32 { return i32Mul(v, sign(v)); }
fn i32Neg(v: i32) -> i32 { return i32Sub(0, v); }
fn i32Sign(v: i32) -> i32 { return sign(v); }
fn i32Not(v: i32) -> i32 { return i32(v == 0); }

fn i32Add(a: i32, b: i32) -> i32 {
  expect(((a ^ (a + b)) & (b ^ (a + b))) >= 0, kOverflow);
  return a + b;
}
fn i32Sub(a: i32, b: i32) -> i32 {
  expect(((a ^ b) & (a ^ (a - b))) >= 0, kOverflow);
  return a - b;
}
fn i32Mul(a: i32, b: i32) -> i32 {
  expect(abs(f32(a) * f32(b) - f32(a * b)) < 1e9, kOverflow);
  return a * b;
}
fn i32Div(a: i32, b: i32) -> i32 {
  expect(b != 0, kDivisionByZero);
  if (b == -1) { return i32Neg(a); }
  return a / b;
}
fn i32Max(a: i32, b: i32) -> i32 { return max(a, b); }
fn i32Min(a: i32, b: i32) -> i32 { return min(a, b); }
fn i32PRelu(a: i32, b: i32) -> i32 { return i32Mul(a, select(1, b, a < 0)); }
fn i32Rem(a: i32, b: i32) -> i32 { return a - i32Div(a, b) * b; }
fn i32Mod(a: i32, b: i32) -> i32 {
  let rest = i32Rem(a, b);
  return select(rest, rest + b, rest != 0 && (rest < 0) != (b < 0));
}
fn i32Equal(a: i32, b: i32) -> i32 { return i32(a == b); }
fn i32NotEqual(a: i32, b: i32) -> i32 { return i32(a != b); }
fn i32Less(a: i32, b: i32) -> i32 { return i32(a < b); }
fn i32LessOrEqual(a: i32, b: i32) -> i32 { return i32(a <= b); }

// Conversions. A 16-bit float is held as the f32 of its value.

fn toFloat16(v: f32) -> f32 { return unpack2x16float(pack2x16float(vec2f(v, 0.0))).x; }
fn toBFloat16(v: f32) -> f32 {
  let bits = bitcast<u32>(v);
  return bitcast<f32>((bits + 0x7FFFu + ((bits >> 16u) & 1u)) & 0xFFFF0000u);
}
fn truncated(v: f32) -> i32 {
  expect(abs(v) < 2147483648.0, kOverflow);
  return i32(v);
}
fn notNegative(v: i32) -> i32 {
  expect(v >= 0, kOverflow);
  return v;
}
