//! What real cards and drivers do, staged on any adapter.

use super::*;
use crate::engine::Batch;
use crate::math::Precision;
use crate::tests::support::available;
use crate::{Backend, ErrorKind, Kernel};

fn private_device() -> Option<Arc<Device>> {
    available(Backend::Wgpu).then(|| Device::open(adapters::matching(None).unwrap()[0]).unwrap())
}

/// With one part of its text replaced.
fn edited(formula: &str, [from, to]: [&str; 2], device: &Arc<Device>) -> Shader {
    let program = Kernel::builder().formula(formula).variables(["x"]).lower(Precision::F32).unwrap().code.program;
    let mut source = wgsl::source(&program).unwrap();
    assert!(source.text.contains(from));
    source.text = source.text.replace(from, to);
    Shader::new(&program, source, Arc::clone(device)).unwrap()
}

fn shader(formula: &str, device: &Arc<Device>) -> Shader {
    edited(formula, ["", ""], device)
}

fn run(shader: &Shader, x: &[f32]) -> Result<Vec<f32>> {
    let mut values = vec![0.0; x.len()];
    let mut batch = Batch::new(x.len());
    batch.push_input(x.into());
    batch.push_output((&mut values).into());
    shader.run(&batch.tile())?;
    drop(batch);
    Ok(values)
}

fn assert_fails<T>(result: Result<T>) {
    assert!(matches!(result.err().expect("an error").kind(), ErrorKind::Backend { backend: "wgpu", .. }));
}

#[test]
fn a_rejected_shader_or_an_impossible_buffer_is_an_error_and_the_device_lives_on() {
    let Some(device) = private_device() else { return };
    assert_fails(device.pipeline("fn main( {".into()));
    assert_fails(device.guarded(|_| Ok(device.buffer(1 << 50, wgpu::BufferUsages::STORAGE))));
    assert_eq!(run(&shader("x + 1", &device), &[1.0]), Ok(vec![2.0]));
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(device) = private_device() else { return };
    let shader = shader("x", &device);
    run(&shader, &[1.0]).unwrap();
    device.handle.destroy();
    assert_fails(run(&shader, &[1.0]));
    assert_fails(run(&shader, &[1.0]));
}

#[test]
fn work_that_was_cut_short_is_an_error_and_not_the_last_calls_results() {
    let Some(device) = private_device() else { return };
    let (whole, x) = (shader("x + 1", &device), [1.0; 1_000]);
    for stop in ["if i >= 768u", "if table[0] == 0u"] {
        assert_eq!(run(&whole, &x), Ok(vec![2.0; 1_000]));
        assert_fails(run(&edited("x + 2", ["if i >= table[3]", stop], &device), &x));
    }
    assert_eq!(run(&whole, &x), Ok(vec![2.0; 1_000]));
}

#[test]
fn a_division_by_a_reciprocal_that_flushes_is_still_right() {
    let Some(device) = private_device() else { return };
    let as_on_a_card = ["return a / b;", "return a * hide(select(1.0 / b, 0.0, abs(b) > 0x1p126f));"];
    let cases = [
        ("exp(x)/(1 + exp(x))", 88.0),
        ("3e38/x", -2e38),
        ("x/3e38", 1e38),
        ("atan2(x, 3e38)", 1e38),
        ("x % 1e38", 2.5e38),
    ];
    for (formula, x) in cases {
        let (found, expected) = (
            run(&edited(formula, as_on_a_card, &device), &[x]).unwrap()[0],
            Kernel::new(formula).unwrap().eval_point(&[x]).unwrap(),
        );
        assert!((found / expected - 1.0).abs() < 1e-6, "{formula} is {found}, not {expected}");
    }
}

#[test]
fn a_long_formula_runs_in_shorter_submissions() {
    let Some(device) = private_device() else { return };
    let chunk = |formula: &str| device.chunk_len(1, 256 << 20, shader(formula, &device).interface.cost);
    let long = Vec::from_iter((0..2_000).map(|k| format!("sin({k} + x)"))).join("*");
    assert!(chunk("x + 1") > 10_000_000 && chunk(&long) < 50_000);
}

#[test]
fn an_adapter_that_does_not_open_is_passed_over_for_good() {
    if !available(Backend::Wgpu) {
        return;
    }
    let copy = || &*Box::leak(Box::new(adapters::Adapter::new(adapters::all()[0].handle.clone())));
    let (broken, sound) = (copy(), copy());
    let open = |adapter: &'static _| {
        if std::ptr::eq(adapter, broken) { Err("no memory".to_owned()) } else { Device::open(adapter) }
    };
    assert!(std::ptr::eq(Device::first_of(&[broken, sound], &mut Vec::new(), open).unwrap().adapter, sound));
    assert!(
        Device::first_of(&[broken], &mut Vec::new(), Device::open).err().unwrap().to_string().contains("no memory")
    );
}

#[test]
fn only_operands_that_invite_a_rewrite_are_hidden() {
    let hidden = |formula: &str| {
        let text =
            wgsl::source(&Kernel::builder().formula(formula).lower(Precision::F32).unwrap().code.program).unwrap().text;
        let (_, main) = text.split_once("fn main").unwrap();
        ["hide(", "twin(", "rival("].map(|kind| main.matches(kind).count())
    };
    assert_eq!([hidden("x*y"), hidden("x*y + z"), hidden("x - x")], [[0, 0, 0], [1, 0, 0], [0, 1, 0]]);
}
