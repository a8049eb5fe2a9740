@group(0) @binding(0) var<storage, read> inputs: array<f32>;
@group(0) @binding(1) var<storage, read_write> outputs: array<f32>;
// Three zeros, the samples, the outputs' pitch, where each input starts, any bytecode, then the parameters.
@group(0) @binding(2) var<storage, read> table: array<u32>;

// Shader compilers apply the algebra of real numbers: x - x and 0*x become 0, and (x + m) - m becomes
// x. An XOR with a zero that they cannot see hides each operand, and different zeros keep two
// operands apart and two XORs from cancelling.
var<private> zeros: vec3<u32>;
fn l(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.x); }
fn r(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.y); }
fn hidden(bits: u32) -> f32 { return bitcast<f32>(bits ^ zeros.z); }
fn negated(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ zeros.z ^ 0x80000000u); }
fn is_false(x: bool) -> bool { return u32(x) == zeros.x; }

// fma may round twice, so this splits its factors into halves whose products are exact.
fn exact_mul_add(a: f32, b: f32, c: f32) -> f32 {
    let a_high = bitcast<f32>(bitcast<u32>(a) & 0xfffff000u);
    let b_high = bitcast<f32>(bitcast<u32>(b) & 0xfffff000u);
    let a_low = l(l(a) - a_high);
    let b_low = l(l(b) - b_high);
    let first = fma(a_high, b_high, l(c));
    return fma(a_low, b_low, l(fma(a_low, b_high, l(fma(a_high, b_low, l(first))))));
}
