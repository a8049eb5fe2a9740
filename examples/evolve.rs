//! Evolves a formula for f5 of the ten equations by genetic programming, with its data as the only guide.
//!
//! Run it with `cargo run --release --example evolve`.

use exprbench::ndarray::Array2;
use exprbench::{Dataset, Formula, Kernel, Loss, Operator, Population, Result, Symbol};

const TRUTH: &str = "1/(1 + x1**2 + x2**2 + x3**2) + sqrt(exp(x4 + x5)) + abs(x6 + x7) + x8*x9*x10";
const VARIABLES: [&str; 10] = ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10"];
const SIZE: usize = 2_000;
const LONGEST: usize = 45;

/// In postfix order.
type Tree = Vec<Symbol<'static>>;

struct Breeder {
    state: u64,
    operators: Vec<Operator>,
}

impl Breeder {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 33) as usize % limit
    }

    fn tree(&mut self, depth: usize) -> Tree {
        if depth == 0 || self.below(4) == 0 {
            let is_number = self.below(5) == 0;
            return vec![if is_number {
                Symbol::Number(self.below(200) as f64 / 100.0)
            } else {
                Symbol::Name(VARIABLES[self.below(10)])
            }];
        }
        let choice = self.below(self.operators.len());
        let operator = self.operators[choice];
        (0..operator.arity()).flat_map(|_| self.tree(depth - 1)).chain([Symbol::Apply(operator)]).collect()
    }

    fn subtree(&mut self, tree: &Tree) -> std::ops::Range<usize> {
        let end = 1 + self.below(tree.len());
        let (mut start, mut needed) = (end, 1);
        while needed > 0 {
            start -= 1;
            needed = needed - 1 + if let Symbol::Apply(operator) = tree[start] { operator.arity() } else { 0 };
        }
        start..end
    }

    /// Puts a new subtree, or one of another winner's, in a tournament winner.
    fn child(&mut self, ranked: &[Tree]) -> Tree {
        let [mother, father] = [(); 2].map(|()| &ranked[(0..6).fold(SIZE, |best, _| best.min(self.below(SIZE)))]);
        let graft = if self.below(4) == 0 { self.tree(2) } else { father[self.subtree(father)].to_vec() };
        let mut child = mother.clone();
        child.splice(self.subtree(mother), graft);
        if child.len() <= LONGEST { child } else { mother.clone() }
    }
}

/// The best formula, and its mean squared error.
fn evolve(generations: usize) -> Result<(Formula, f64)> {
    let spellings = [("+", 2), ("+", 2), ("-", 2), ("*", 2), ("/", 2), ("exp", 1), ("sqrt", 1)];
    let operators = spellings.into_iter().map(|(name, arity)| Operator::new(name, arity)).collect::<Result<_>>()?;
    let mut breeder = Breeder { state: 1, operators };
    let samples = Array2::from_shape_simple_fn((1_000, 10), || breeder.below(10_000) as f32 / 1e4);
    let columns: Vec<_> = VARIABLES.into_iter().zip(samples.columns()).collect();
    let data = Dataset::new(columns, &Kernel::new(TRUTH)?.eval(&samples)?)?;

    let (mut trees, mut best): (Vec<_>, _) = ((0..SIZE).map(|_| breeder.tree(3)).collect(), String::new());
    for _ in 0..generations {
        let formulas =
            trees.iter().map(|tree| Formula::from_postfix(tree.iter().copied())).collect::<Result<Vec<_>>>()?;
        let scores = Population::new(VARIABLES, &formulas)?.score_scaled(&data, Loss::Squared)?;
        let mut order: Vec<_> = (0..SIZE).collect();
        order.sort_by(|&a, &b| scores[a].loss.total_cmp(&scores[b].loss));
        best = format!("{}*({}) + {}", scores[order[0]].slope, formulas[order[0]], scores[order[0]].intercept);
        let ranked: Vec<_> = order.into_iter().map(|index| std::mem::take(&mut trees[index])).collect();
        trees = [ranked[0].clone()].into_iter().chain((1..SIZE).map(|_| breeder.child(&ranked))).collect();
    }
    let mut winner = Population::new(VARIABLES, [best])?;
    let error = winner.fit(&data, 20)?[0];
    let formula = winner.formulas().next().expect("one formula").cloned().map_err(Clone::clone)?;
    Ok((formula, error))
}

fn main() -> Result<()> {
    let (formula, error) = evolve(200)?;
    println!("{formula}\nmean squared error {error:.5}");
    Ok(())
}

#[test]
fn explains_most_of_the_variance() {
    let (formula, error) = evolve(60).unwrap();
    assert!(error < 0.015, "{formula}: {error}");
}
