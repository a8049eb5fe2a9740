//! Complex numbers and large integers, in files and flags.

use crate::Desk;

#[test]
fn large_integers_are_not_rounded_before_they_are_used() {
    let desk = Desk::new();
    desk.write("times.csv", "a,b\n1700000000000000041,1700000000000000001\n7,2\n,3\n");
    let eval = |formula| desk.run("eval --input times.csv --set t0=1700000000000000001", &[formula]).fine().out;
    assert_eq!(eval("a - b + 0*t0"), "expr1\n40\n5\nnan\n");
    assert_eq!(eval("(a - t0) % 1000"), "expr1\n40\n6\nnan\n");
    assert_eq!(eval("(b & 3) + (b == t0)"), "expr1\n2\n2\n3\n");
}

#[test]
fn products_and_powers_of_whole_columns_and_flags_are_exact() {
    let desk = Desk::new();
    desk.write("in.csv", "a,x\n1103515245,2001234567\n,2\n3,39\n");
    let expected = format!("expr1\n{}\nnan\n12462\n", (1_103_515_245_u64 * 2_001_234_567 + 12_345) % 1_000_003);
    assert_eq!(desk.run("eval --input in.csv", &["(a*x + 12345) % 1000003"]).fine().out, expected);
    assert_eq!(desk.run("eval --set a=3,n=39", &["a**n % 1000"]).fine().out, "267\n");
}

#[test]
fn a_fit_keeps_the_digits_of_large_integers() {
    let (desk, start) = (Desk::new(), 1_700_000_000_000_000_001_u64);
    let row = |tick: u64| format!("{},{start},{}\n", start + tick, 2 * tick + 1);
    desk.write("in.csv", format!("t,s,y\n,{start},5\n") + &[0, 10, 20, 50].map(row).concat());
    for (target, model, at_one) in [("y", "a*(t - s) + b", 3.0), ("t - s", "a*y + b", 0.0)] {
        desk.write("fitted.csv", desk.run("fit --input in.csv --csv - --target", &[target, model]).fine().out);
        let values = if target == "y" { "t=1,s=0" } else { "y=1" };
        let found: f64 = desk.run("eval --file fitted.csv --set", &[values]).fine().out.trim().parse().unwrap();
        assert!((found - at_one).abs() < 1e-6, "{model}: {found}");
    }
}

#[test]
fn a_column_has_one_type_for_the_whole_file() {
    let (desk, large) = (Desk::new(), 1_700_000_000_000_000_001_u64);
    let last = |first: &str, filler: &str, end: &str, formula: &str| {
        desk.write("in.csv", format!("a,b\n{first}\n{}{end}\n", format!("{filler}\n").repeat(70_000)));
        let ran = desk.run("eval --input in.csv --output out.csv", &[formula]);
        if ran.status == 0 { desk.read("out.csv").lines().last().unwrap().to_owned() } else { ran.err }
    };
    assert_eq!(last("3+4j,0", "-4,0", "-4,0", "abs(sqrt(a))"), "2");
    assert!(last("-4,0", "4,0", "3+4j,0", "abs(sqrt(a))").contains("`a` turns from real to complex"));
    assert_eq!(last("-4,0", "4,0", "3+4j,0", "abs(a)"), "5");
    assert_eq!(last(&format!("{large},1"), "1,1", "9007199254740991,2", "(a + b) % 10"), "3");
    assert_eq!(last("9007199254740991,2", "1,1", &format!("{large},1"), "(a + b) % 10"), "2");
    assert_eq!(last("1,1", "1,1", &format!("{large},1"), "(a + b) % 10"), "2");
    assert_eq!(last(&format!("{large},2"), "1,1", "1,0.5", "(a + b) % 10"), "1.5");
    assert_eq!(last("1,1", "1,1", "3000000007,3000000009", "a*b % 10"), "3");
    for float in ["inf", "0.5"] {
        desk.write("in.csv", format!("a\n{large}\n{float}\n")).run("eval a%10 --input in.csv", &[]).refused("in row 3");
    }
}

#[test]
fn complex_results_read_back_from_text_and_from_numpys_files() {
    let desk = Desk::new();
    desk.write("z.csv", "z,w\n-4+0j,1\n(3+4j),2\n");
    assert_eq!(desk.run("eval --input z.csv", &["sqrt(z)*w"]).fine().out, "expr1\n0+2j\n4+2j\n");
    assert_eq!(desk.run("eval --input z.csv --reduce sum", &["z"]).fine().out, "expr1\n-1+4j\n");
    desk.run("eval --input z.csv --output z.npy", &["conj(z)"]).fine();
    assert_eq!(desk.run("eval --input z.npy", &["im(x0)"]).fine().out, "expr1\n-0\n-4\n");
    assert_eq!(desk.run("eval --set z=1+2j", &["z*z"]).fine().out, "-3+4j\n");
    desk.run("eval --input z.csv", &["z < w"]).refused("no order");
}

#[test]
fn a_complex_model_fits_a_target_that_is_made_of_two_columns() {
    let desk = Desk::new();
    let row = |w: f64| format!("{w},{},{}\n", 5.0 / (1.0 + 4.0 * w * w), -10.0 * w / (1.0 + 4.0 * w * w));
    desk.write("z.csv", "w,real,imag\n".to_owned() + &[0.1, 0.3, 1.0, 3.0].map(row).concat());
    let fitted = desk.run("fit --input z.csv --csv - --target", &["complex(real, imag)", "r/(1 + 1j*w*t)"]).fine().out;
    desk.write("fitted.csv", fitted);
    let out = desk.run("eval --file fitted.csv --set w=0.5", &[]).fine().out;
    let found: exprbench::num_complex::Complex64 = out.trim().parse().unwrap();
    assert!((found - exprbench::num_complex::Complex64::new(2.5, -2.5)).norm() < 1e-9, "{out}");
}

#[test]
fn the_benchmark_checks_a_complex_formula_on_every_backend() {
    let formula = "exp(1j*x)/(y + 2j) + sqrt(x - 1j*y) + atan(complex(x, y))**y";
    let ran =
        Desk::new().run("--backends all --sizes 100 --budget 0.001 --precision f32,f64 --expr", &[formula]).fine();
    assert!(ran.out.contains("within its error bounds"), "{}", ran.out);
}
