//! The parser and the printer.

use proptest::prelude::*;

use super::trees;
use crate::{Dialect, Formula, Kernel};

fn survives(text: &str) -> Result<(), TestCaseError> {
    match Formula::parse(text) {
        Ok(formula) => {
            prop_assert_eq!(&Formula::parse(&formula.to_string()).unwrap(), &formula);
            let lifted = formula.lift_literals();
            prop_assert!(Formula::parse(&lifted.with_values(lifted.values()).unwrap().to_string()).is_ok());
            prop_assert!(Kernel::new(formula).is_ok());
        }
        Err(error) => prop_assert!(text.get(error.span().unwrap()).is_some() && !error.to_string().is_empty()),
    }
    Ok(())
}

proptest! {
    #![proptest_config(trees::seeded(20_000))]

    #[test]
    fn printing_then_parsing_gives_the_same_tree(text in trees::formula()) {
        prop_assert!(Formula::parse(&text).is_ok());
        survives(&text)?;
    }

    #[test]
    fn no_text_makes_the_parser_panic(text in r"\PC{0,12}") {
        survives(&text)?;
    }

    #[test]
    fn no_run_of_tokens_makes_the_parser_panic(text in r"(x|θ|2|\.5|1e|`|np\.|\(|\)|,|\+|-|−|\*|\^|<|==|&|~|//|%|>>|not | |\n|min\(|Piecewise\(){0,10}") {
        survives(&text)?;
    }
}

#[test]
fn spellings() {
    let cases = [
        ("np.arcsin(x) + math.pi*ln(y)", "asin(x) + math.pi*log(y)"),
        ("Max(Abs(a), ceiling(b))^2", "max(abs(a), ceil(b))**2"),
        ("a > 1 and not b <= 2 or c", "Or((a > 1) & ~(b <= 2), c)"),
        ("(q&8) | r<<2j", "bitwise_or(bitwise_and(q, 8), r << 2j)"),
        ("1.5f0·x − (y − z)", "1.5*x - (y - z)"),
        ("`Speed (rpm)`/`x`", "`Speed (rpm)`/x"),
        ("a*~(x > 0)*b + c", "a*(~(x > 0))*b + c"),
        ("~x + 1 > 2 and 3", "And(~(x + 1 > 2), 3)"),
        ("(not q) + (~q)", "Not(q) + (~q)"),
        ("floor_divide(x*1, 2) + math.log(2, x) + mod(x, -3)", "floor_divide(x*1, 2) + math.log(2, x) + x % -3"),
        ("np.clip(np.sinc(x), None, 1) // 2", "clamp(normalized_sinc(x), math.NINF, 1) // 2"),
        ("(a < b) < c", "(a < b) < c"),
    ];
    for (text, printed) in cases {
        assert_eq!(Formula::parse(text).unwrap().to_string(), printed);
    }
    assert_eq!(
        Formula::parse_as("add(X0, div(X1, 2))", Dialect::Gplearn).unwrap().to_string(),
        "X0 + protected_div(X1, 2)"
    );
}

#[test]
fn a_subscript_binds_to_its_own_name_or_else_to_the_plain_one() {
    let kernel = Kernel::new("X[:,0] + 10*x[ 1 ] + 100*x₁₂").unwrap();
    assert_eq!(kernel.variables(), ["X[:, 0]", "x₁₂", "x[1]"]);
    assert_eq!(kernel.eval([("x0", [1.0]), ("X1", [2.0]), ("x12", [3.0])]).unwrap()[0], 321.0);
    assert_eq!(kernel.eval([("X0", [1.0]), ("x1", [2.0]), ("x[1]", [4.0]), ("x₁₂", [3.0])]).unwrap()[0], 341.0);
    let kernel = Kernel::builder().formula("p[0]*t").parameters(["p0"]).gradient(["p[0]"]).build().unwrap();
    assert_eq!(kernel.with_parameters(&[2.0]).eval_all([[3.0]]).unwrap().row(0).to_vec(), [6.0, 3.0]);
    assert!(["x[-1]", "x[0, 1]", "x[i]", "x[0"].iter().all(|text| Formula::parse(text).is_err()));
}

#[test]
fn errors_point_at_the_cause_and_hint_at_the_fix() {
    let cases = [
        ("1 + sqr(x)", "sqr", "did you mean `sqrt`?"),
        ("v/np.max(v)", "np.max", "np.maximum(a, b)"),
        ("np.logical_and(a, b, c)", "np.logical_and", "nest"),
        ("math.remainder(a, b)", "math.remainder", "round(x/y)"),
        ("flags & 8 == 8", "&", "(a & b) == c"),
        ("~mask*x", "~", "parentheses"),
        ("ATAN2(a, b)", "ATAN2", "swapped"),
        ("ROUND(a, 0)", "ROUND", "halves to even"),
        ("sind(x)", "sind", "define it"),
        ("k1(x - 2)", "k1", "scipy.special.k1"),
        ("sqtr(x)", "sqtr", "did you mean `sqrt`?"),
        ("a if b else c", "if", "where("),
        ("2x", "x", "write `*`"),
        ("atan2(x)", "atan2", "takes 2 arguments"),
        ("sin()", "sin", "takes 1 argument"),
        ("add(x, y)", "add", "--dialect gplearn"),
        ("(x > 0) ^ (y > 0)", "^", "!="),
        ("θ + (1", "(", "add a `)`"),
        ("1,5*x", ",", "point"),
    ];
    for (text, culprit, hint) in cases {
        let error = Formula::parse(text).unwrap_err();
        assert_eq!(&text[error.span().unwrap()], culprit);
        assert!(error.hint().unwrap().contains(hint), "{error}");
    }
}
