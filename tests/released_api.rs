//! A program written against the whole public interface of release 0.1.0. Never edit this file: if it
//! stops compiling or passing, so do users' programs.
//!
//! Its float literals have no suffix, so it also pins what type inference makes of them.

use std::collections::HashSet;
use std::fmt::{Debug, Display};
use std::ops::Range;

use exprbench::ndarray::{Array1, Array2, ShapeBuilder, arr1, arr2, s};
use exprbench::{
    Backend, Call, Dialect, Error, ErrorKind, Formula, Inputs, IntoFormula, Kernel, KernelBuilder, Lifted, Outputs,
    Result,
};

fn is_float32<T>(_: &T) -> bool {
    std::any::type_name::<T>() == "f32"
}

#[test]
fn types_keep_their_names_and_traits() {
    fn shareable<T: Clone + Debug + Send + Sync + 'static>() {}
    fn key<T: Copy + Default + Eq + std::hash::Hash>() {}
    fn error<T: std::error::Error + PartialEq>() {}
    fn text<T: Display + std::str::FromStr<Err = Error> + PartialEq>() {}
    shareable::<(Kernel, KernelBuilder, Formula, Lifted, Error, ErrorKind, Backend, Dialect, Call<'static>)>();
    key::<(Backend, Dialect)>();
    error::<Error>();
    error::<ErrorKind>();
    text::<Formula>();
    text::<Backend>();
    assert_eq!((Backend::default(), Dialect::default()), (Backend::Auto, Dialect::Standard));
}

#[test]
fn literals_are_float32() -> Result<()> {
    let kernel = Kernel::new("x - y")?;
    let (x, y, mut output) = (vec![5.0, 7.0], vec![1.0, 2.0], vec![0.0; 2]);
    kernel.eval_into([&x, &y], &mut output)?;
    assert!(is_float32(&x[0]) && is_float32(&output[0]));
    assert!(is_float32(&kernel.eval([[5.0, 7.0], [1.0, 2.0]])?[0]));
    assert!(is_float32(&kernel.eval_all(Array2::zeros((1, 2)))?[[0, 0]]));
    assert!(is_float32(&kernel.eval_point(&[5.0, 1.0])?.abs()));
    assert!(is_float32(&Kernel::builder().formula("1").build()?.eval(())?.sum()));
    assert!(is_float32(&Formula::parse("2*x")?.lift_literals().values()[0]));
    assert_eq!(Kernel::new("x + 1")?.eval_point(&[16_777_216.0])?, 16_777_216.0);
    Ok(())
}

#[test]
fn every_form_of_input() -> Result<()> {
    let kernel = Kernel::new("x - y")?;
    let (x, y, matrix) = (vec![5.0, 7.0], vec![1.0, 2.0], arr2(&[[5.0, 1.0], [7.0, 2.0]]));
    let results: [Array1<f32>; 11] = [
        kernel.eval([[5.0, 7.0], [1.0, 2.0]])?,
        kernel.eval([&x, &y])?,
        kernel.eval(&[&x[..], &y[..]][..])?,
        kernel.eval(vec![vec![5.0, 7.0], vec![1.0, 2.0]])?,
        kernel.eval([arr1(&[5.0, 7.0]), arr1(&[1.0, 2.0])])?,
        kernel.eval([&*arr1(&[5.0, 7.0]), &*arr1(&[1.0, 2.0])])?,
        kernel.eval([("y", [1.0, 2.0]), ("x", [5.0, 7.0])])?,
        kernel.eval(vec![("x".to_owned(), matrix.column(0)), ("y".to_owned(), matrix.column(1))])?,
        kernel.eval(&matrix)?,
        kernel.eval(&*matrix)?,
        kernel.eval(matrix.slice(s![.., ..]))?,
    ];
    assert!(results.iter().all(|result| result.to_vec() == [4.0, 5.0]));
    Ok(())
}

#[test]
fn every_form_of_output() -> Result<()> {
    let (one, two) = (Kernel::new("2*x")?, Kernel::builder().formula("2*x").formula("3*x").build()?);
    let (mut array, mut vector, mut owned) = ([0.0; 3], vec![0.0; 2], Array1::zeros(2));
    one.eval_into([[1.0, 2.0, 3.0]], &mut array)?;
    one.eval_into([[4.0]], &mut array[..1])?;
    one.eval_into([[1.0, 2.0]], &mut vector)?;
    one.eval_into([[1.0, 2.0]], &mut owned)?;
    one.eval_into([[4.0]], owned.slice_mut(s![..1]))?;
    assert_eq!((array, &vector[..], owned.to_vec()), ([8.0, 4.0, 6.0], &[2.0, 4.0][..], vec![8.0, 4.0]));

    let (mut nested, mut vectors, mut matrix) = ([[0.0; 1]; 2], vec![vec![0.0]; 2], Array2::zeros((1, 2).f()));
    two.eval_into([[1.0]], &mut nested)?;
    two.eval_into([[1.0]], &mut vectors)?;
    two.eval_into([[1.0]], &mut vectors[..])?;
    two.eval_into([[1.0]], &mut matrix)?;
    two.eval_into([[1.0]], matrix.view_mut())?;
    two.eval_into([[5.0]], &mut [&mut array[..1], &mut vector[..1]])?;
    assert_eq!((nested, vectors, matrix), ([[2.0], [3.0]], vec![vec![2.0], vec![3.0]], arr2(&[[2.0, 3.0]])));
    assert_eq!((array[0], vector[0]), (10.0, 15.0));
    Ok(())
}

#[test]
fn the_traits_bound_users_own_functions() -> Result<()> {
    struct Model {
        kernel: Kernel,
    }
    fn run(formula: impl IntoFormula, inputs: impl Inputs, outputs: impl Outputs) -> Result<(), Error> {
        let model = Model { kernel: Kernel::new(formula)? };
        let call: Call<'_> = model.kernel.with_parameters(&[]);
        call.eval_into(inputs, outputs)
    }
    let mut output = [0.0];
    run("x + 1", [[1.0]], &mut output)?;
    run(String::from("x + 2"), [("x", vec![1.0])], &mut output)?;
    run(Formula::parse("x + 3")?, arr2(&[[1.0]]), &mut output)?;
    assert_eq!(output, [4.0]);
    let kernels: Vec<_> = ["x", "y"].into_iter().map(Kernel::new).collect::<Result<_>>()?;
    assert_eq!(kernels.iter().flat_map(Kernel::variables).collect::<Vec<_>>(), ["x", "y"]);
    Ok(())
}

#[test]
fn the_builder_and_calls_with_parameters() -> Result<()> {
    let builder: KernelBuilder = KernelBuilder::default()
        .define("square", "x**2")
        .named("f", "a*square")
        .formula("f + 1")
        .variables(["x", "unused"])
        .parameters(vec!["a".to_owned()])
        .gradient(["a"])
        .backend(Backend::Ndarray)
        .threads(1);
    let kernel = builder.clone().adapter("any").build()?;
    assert_eq!(kernel.variables(), ["x", "unused"]);
    assert_eq!(kernel.parameters(), ["a"]);
    assert_eq!(kernel.outputs(), ["f", "d_f_d_a", "expr2", "d_expr2_d_a"]);
    assert_eq!(kernel.backend(), Backend::Ndarray);
    assert_eq!(kernel.with_parameters(&[0.5]).eval_all([[4.0], [0.0]])?, arr2(&[[8.0, 16.0, 9.0, 16.0]]));

    let single = Kernel::builder().formula("a*x").parameters(["a"]).build()?;
    let values = vec![3.0];
    let call = single.with_parameters(&values);
    assert_eq!((call.eval([[2.0]])?[0], call.eval_point(&[2.0])?), (6.0, 6.0));
    Ok(())
}

#[test]
fn formulas_and_their_literals() -> Result<()> {
    let formula: Formula = "2.5*x10 + x2*pi + -1".parse()?;
    assert_eq!(formula.variables(), ["x2", "x10"]);
    assert_eq!(Formula::parse(&formula.to_string())?, formula);
    assert_eq!(Formula::parse_as("add(X0, 1)", Dialect::Gplearn)?.to_string(), "X0 + 1");
    let lifted: Lifted = formula.lift_literals();
    assert_eq!(lifted.formula().to_string(), "c0*x10 + x2*pi + c1");
    assert_eq!(lifted.parameters(), ["c0", "c1"]);
    assert_eq!(lifted.values(), [2.5, -1.0]);
    assert_eq!(lifted.with_values(&[0.1, 4.0])?.to_string(), "0.1*x10 + x2*pi + 4");
    Ok(())
}

#[test]
fn no_new_constant_captures_a_variable() -> Result<()> {
    let names = ["G", "I", "Inf", "NaN", "c", "eps", "euler", "gamma", "h", "i", "phi", "sin", "tau", "true"];
    assert_eq!(
        Kernel::new(names.join(" + ") + " + pi + π + e + E + oo + inf + nan + True + False")?.variables(),
        names
    );
    Ok(())
}

#[test]
fn backends_keep_their_names() -> Result<()> {
    use Backend::{Auto, Cranelift, Interpreter, Llvm, Meval, Ndarray, Wgpu};
    let backends = [Auto, Interpreter, Ndarray, Cranelift, Llvm, Wgpu, Meval];
    let names = ["auto", "interpreter", "ndarray", "cranelift", "llvm", "wgpu", "meval"];
    let all: HashSet<&Backend> = Backend::ALL.iter().collect();
    for (backend, name) in backends.into_iter().zip(names) {
        assert!(all.contains(&backend) && backend.name() == name && backend.to_string() == name);
        assert_eq!(name.parse::<Backend>()?, backend);
    }
    assert_eq!(backends.map(|backend| backend as usize), [0, 1, 2, 3, 4, 5, 6]);
    Ndarray.start()
}

#[test]
fn errors_keep_their_kinds_and_fields() {
    fn describe(error: Error) -> String {
        match error.kind().clone() {
            ErrorKind::Syntax { problem, .. } | ErrorKind::Usage { problem, .. } => problem,
            ErrorKind::UnknownFunction { name, .. } | ErrorKind::UnknownVariable { name, .. } => name,
            ErrorKind::DuplicateName { name, .. } | ErrorKind::MissingInput { name, .. } => name,
            ErrorKind::ArgumentCount { name, found, .. } => format!("{name} {found}"),
            ErrorKind::LengthMismatch { name, expected, found, .. } => format!("{name} {expected} {found}"),
            ErrorKind::CountMismatch { what, expected, found, .. } => format!("{what} {expected} {found}"),
            ErrorKind::Limit { what, limit, .. } => format!("{what} {limit}"),
            ErrorKind::OutOfMemory { samples, outputs, .. } => format!("{samples} {outputs}"),
            ErrorKind::Unavailable { backend, cause, .. } | ErrorKind::Backend { backend, cause, .. } => {
                format!("{backend} {cause}")
            }
            ErrorKind::Unsupported { backend, what, .. } => format!("{backend} {what}"),
            other => Error::from(other).to_string(),
        }
    }
    let unknown = Kernel::new("1 + sqr(x)").unwrap_err();
    let (span, hint): (Option<Range<usize>>, Option<&str>) = (unknown.span(), unknown.hint());
    assert_eq!((span, hint), (Some(4..7), Some("did you mean `sqrt`?")));
    assert_eq!(describe(unknown), "sqr");
    assert_eq!(describe(Kernel::new("sin(x, y)").unwrap_err()), "sin 2");
    let kernel = Kernel::new("x + y").unwrap();
    assert_eq!(describe(kernel.eval([[1.0]]).unwrap_err()), "y");
    assert_eq!(describe(kernel.eval([vec![1.0], vec![]]).unwrap_err()), "y 1 0");
    assert_eq!(describe(kernel.with_parameters(&[1.0]).eval_point(&[1.0, 2.0]).unwrap_err()), "parameter values 0 1");
}

#[test]
#[cfg(feature = "gpu")]
fn data_on_the_gpu() {
    use exprbench::{DeviceInputs, DeviceOutputs};
    fn twice(kernel: &Kernel) -> Result<Array2<f32>> {
        let (inputs, mut outputs): (DeviceInputs, _) = (kernel.upload([[1.0, 2.0]])?, DeviceOutputs::default());
        kernel.eval_resident(&inputs, &mut outputs)?;
        kernel.with_parameters(&[]).eval_resident(&inputs, &mut outputs)?;
        outputs.read_into(&mut [0.0; 2])?;
        outputs.read()
    }
    assert!(matches!(twice(&Kernel::new("2*x").unwrap()).unwrap_err().kind(), ErrorKind::Usage { .. }));
    match Kernel::builder().formula("2*x").backend(Backend::Wgpu).build() {
        Ok(kernel) => assert_eq!(twice(&kernel).unwrap(), arr2(&[[2.0], [4.0]])),
        Err(error) => assert!(matches!(error.kind(), ErrorKind::Unavailable { .. })),
    }
}
