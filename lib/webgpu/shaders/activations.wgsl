// One function for each kernels::Activation::Kind. None of them overflows on the way.

fn logistic(v: f32) -> f32 {
  let e = exp(-abs(v));
  return select(e, 1.0, v >= 0.0) / (1.0 + e);
}

// Its Taylor series keeps the digits that the subtraction would lose.
fn expMinusOne(v: f32) -> f32 {
  let series = v * (1.0 + v * (0.5 + v * (1.0 / 6.0 + v * (1.0 / 24.0 + v / 120.0))));
  return select(exp(v) - 1.0, series, abs(v) < 0.1);
}

fn logOnePlus(v: f32) -> f32 {
  return select(log(1.0 + v), v * (1.0 - v * (0.5 - v * (1.0 / 3.0 - v * 0.25))), v < 0.03);
}

// 1 - erf(|v|), by Abramowitz and Stegun's 7.1.26.
fn erfTail(v: f32) -> f32 {
  let t = 1.0 / (1.0 + 0.3275911 * abs(v));
  let series = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return t * (0.254829592 + t * (-0.284496736 + t * series)) * exp(-min(v * v, 100.0));
}

fn activateNone(v: f32, alpha: f32, beta: f32) -> f32 { return v; }
fn activateRelu(v: f32, alpha: f32, beta: f32) -> f32 { return select(v, 0.0, v < 0.0); }
fn activateClip(v: f32, alpha: f32, beta: f32) -> f32 {
  let raised = select(v, alpha, v < alpha);
  return select(raised, beta, beta < raised);
}
fn activateLeakyRelu(v: f32, alpha: f32, beta: f32) -> f32 { return select(v, alpha * v, v < 0.0); }
fn activateSigmoid(v: f32, alpha: f32, beta: f32) -> f32 { return logistic(v); }
fn activateTanh(v: f32, alpha: f32, beta: f32) -> f32 {
  let e = expMinusOne(-2.0 * min(abs(v), 20.0));
  return -sign(v) * e / (e + 2.0);
}
fn activateSwish(v: f32, alpha: f32, beta: f32) -> f32 { return v * logistic(alpha * v); }
fn activateHardSwish(v: f32, alpha: f32, beta: f32) -> f32 { return v * saturate(v / 6.0 + 0.5); }
fn activateHardSigmoid(v: f32, alpha: f32, beta: f32) -> f32 { return saturate(alpha * v + beta); }
fn activateGelu(v: f32, alpha: f32, beta: f32) -> f32 {
  let tail = 0.5 * erfTail(v * 0.70710678);
  return v * select(1.0 - tail, tail, v < 0.0);
}
fn activateGeluTanh(v: f32, alpha: f32, beta: f32) -> f32 {
  let z = clamp(v, -20.0, 20.0);
  return v * logistic(1.59576912 * (z + 0.044715 * z * z * z));
}
fn activateElu(v: f32, alpha: f32, beta: f32) -> f32 {
  return select(v, alpha * expMinusOne(min(v, 0.0)), v < 0.0);
}
fn activateSelu(v: f32, alpha: f32, beta: f32) -> f32 { return beta * activateElu(v, alpha, 0.0); }
fn activateCelu(v: f32, alpha: f32, beta: f32) -> f32 {
  return select(v, alpha * expMinusOne(min(v, 0.0) / alpha), v < 0.0);
}
fn activateSoftplus(v: f32, alpha: f32, beta: f32) -> f32 {
  return max(v, 0.0) + logOnePlus(exp(-abs(v)));
}
fn activateSoftsign(v: f32, alpha: f32, beta: f32) -> f32 { return v / (1.0 + abs(v)); }
fn activateMish(v: f32, alpha: f32, beta: f32) -> f32 {
  let e = exp(min(v, 20.0));
  let n = e * (e + 2.0);
  return v * (n / (n + 2.0));
}
fn activateExp(v: f32, alpha: f32, beta: f32) -> f32 { return exp(v); }
