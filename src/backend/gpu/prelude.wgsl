@group(0) @binding(0) var<storage, read> inputs: array<f32>;
@group(0) @binding(1) var<storage, read_write> outputs: array<f32>;
// Three zeros, the samples, the outputs' pitch, where each input starts, any bytecode, then the parameters.
@group(0) @binding(2) var<storage, read> table: array<u32>;
// Counts the workgroups that have run to their end.
@group(0) @binding(3) var<storage, read_write> finished: atomic<u32>;

// An XOR with a zero that the shader compiler cannot see keeps it from rewriting the arithmetic. Each purpose has its
// own zero, so that two operands stay apart and two XORs do not cancel.
var<private> zeros: vec4<u32>;
fn hide(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.x); }
fn twin(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.y); }
fn rival(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.w); }
fn hidden(bits: u32) -> f32 { return bitcast<f32>(bits ^ zeros.z); }
fn negated(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.z ^ 0x80000000u); }
fn is_false(x: bool) -> bool { return u32(x) == zeros.x; }

// Cards multiply by the reciprocal, which they flush to zero if the divisor is past 2^126.
fn quotient(a: f32, b: f32) -> f32 { return a / b; }
fn divide(a: f32, b: f32) -> f32 {
    let is_huge = abs(b) > 0x1p126f;
    return quotient(select(a, hide(a * 0.25), is_huge), select(b, hide(b * 0.25), is_huge));
}

// fma may round twice, so this splits its factors into halves whose products are exact.
fn exact_mul_add(a: f32, b: f32, c: f32) -> f32 {
    let a_high = bitcast<f32>(bitcast<u32>(a) & 0xfffff000u);
    let b_high = bitcast<f32>(bitcast<u32>(b) & 0xfffff000u);
    let a_low = hide(a - a_high);
    let b_low = hide(b - b_high);
    let first = fma(a_high, b_high, c);
    return fma(a_low, b_low, hide(fma(a_low, b_high, hide(fma(a_high, b_low, hide(first))))));
}
