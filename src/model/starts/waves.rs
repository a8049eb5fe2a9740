//! The sines and cosines of a model, in whatever units it writes their frequencies and phases.

use std::f64::consts::TAU;

use smallvec::SmallVec;

use super::sampling::Sampling;
use super::units::Size;
use crate::error::Result;
use crate::program::{Graph, Set};

/// An angle, as a function of the variables and the parameters.
struct Wave {
    angle: Graph,
    parameters: Set,
}

/// A parameter that sets how fast an angle turns along a variable: a frequency, a period, or a spring's stiffness.
#[derive(Clone, Copy)]
pub struct Frequency {
    pub parameter: usize,
    pub variable: usize,
    wave: usize,
}

/// A parameter that does nothing but add to an angle.
pub struct Phase {
    pub parameter: usize,
    wave: usize,
    /// The angle's derivative by it.
    rate: Graph,
    /// The variable on which it marks a place, as `t0` does in `w*(t - t0)`.
    origin: Option<usize>,
}

#[derive(Default)]
pub struct Waves {
    waves: Vec<Wave>,
    pub frequencies: Vec<Frequency>,
    pub phases: Vec<Phase>,
}

impl Waves {
    pub fn new(graph: &Graph, free: Set, sizes: &[Size]) -> Result<Self> {
        let (mut all, angles) = (Self::default(), graph.angles(free));
        let outside = if angles.is_empty() { Set::NONE } else { graph.parameters_outside_angles() };
        for (wave, angle) in angles.into_iter().enumerate() {
            let slopes = angle.with_bare_gradient(free.count())?;
            let sources = slopes.sources();
            let parameters = sources[0].parameters & free;
            for parameter in parameters {
                let own = sources[1 + parameter];
                let is_phase = own.inputs.is_empty() && !(own.parameters | outside).has(parameter);
                if all.phases.iter().any(|phase| phase.parameter == parameter) {
                    continue;
                } else if is_phase {
                    let (rate, place) = (slopes.part(slopes.outputs[1 + parameter]), sizes[parameter].place);
                    let origin = place.filter(|&(_, sign)| sign > 0.0).map(|(variable, _)| variable);
                    all.phases.push(Phase { parameter, wave, rate, origin });
                } else if !all.frequencies.iter().any(|frequency| frequency.parameter == parameter) {
                    all.frequencies.extend(own.inputs.map(|variable| Frequency { parameter, variable, wave }));
                }
            }
            all.waves.push(Wave { angle, parameters });
        }
        Ok(all)
    }

    pub fn phase_of(&self, parameter: usize) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.parameter == parameter)
    }

    /// Whether the phase sets a direction or the like, and belongs to no wave along a variable.
    pub fn is_still(&self, phase: &Phase) -> bool {
        self.waves[phase.wave].angle.sources()[0].inputs.is_empty()
    }

    /// The wave's angle where each variable is lowest, except that one may be highest.
    fn angle(&self, wave: usize, samplings: &[Sampling], highest: Option<usize>, values: &[f64]) -> f64 {
        let place =
            |(variable, own): (usize, &Sampling)| if Some(variable) == highest { own.low + own.span } else { own.low };
        self.waves[wave]
            .angle
            .value_at(&SmallVec::<[f64; 4]>::from_iter(samplings.iter().enumerate().map(place)), values)
    }

    /// The periods that the wave goes through over its variable's span, with a sign.
    pub fn cycles(&self, frequency: Frequency, samplings: &[Sampling], values: &[f64]) -> f64 {
        let at = |highest| self.angle(frequency.wave, samplings, highest, values);
        (at(Some(frequency.variable)) - at(None)) / TAU
    }

    /// Scales the parameter until the wave has so many cycles, and says whether it could. Most waves go as a power of
    /// their parameter, and then the secant method on logarithms takes one step.
    pub fn tune(&self, frequency: Frequency, cycles: f64, samplings: &[Sampling], values: &mut [f64]) -> bool {
        let (index, first) = (frequency.parameter, values[frequency.parameter]);
        let mut excess = |logarithm: f64| {
            values[index] = first * libm::exp(logarithm);
            (logarithm, libm::log((self.cycles(frequency, samplings, values) / cycles).abs()))
        };
        let (mut old, mut new) = (excess(0.0), excess(0.5));
        for _ in 0..8 {
            (old, new) = (new, excess(new.0 - new.1 * (new.0 - old.0) / (new.1 - old.1)));
            if (new.1 * cycles).abs() < 1e-7 {
                return true;
            }
        }
        values[index] = first;
        false
    }

    /// After a change to these parameters, sets the phases of their waves so that each begins at the angle that it did
    /// before, or at minus that. Only the `unknown` phases may change.
    pub fn keep_phases(
        &self,
        [changed, unknown]: [Set; 2],
        is_mirrored: bool,
        samplings: &[Sampling],
        before: &[f64],
        values: &mut [f64],
    ) {
        for phase in self.phases.iter().filter(|phase| unknown.has(phase.parameter)) {
            if self.waves[phase.wave].parameters.meets(changed) {
                let [old, new] = [before, values].map(|values| self.angle(phase.wave, samplings, None, values));
                phase.turn((if is_mirrored { -old } else { old } - new) / TAU, values);
            }
        }
    }
}

impl Phase {
    /// The change in it that turns its angle once, with a sign.
    pub fn period(&self, values: &[f64]) -> f64 {
        TAU / self.rate.value_at(&[], values)
    }

    pub fn turn(&self, turns: f64, values: &mut [f64]) {
        values[self.parameter] += turns * self.period(values);
    }

    /// Of the values that are a multiple of so many turns away, the one that people expect. For an angle that is the
    /// nearest to zero, and for a place it is the first from zero on, or from the data's beginning. A bound comes first.
    pub fn principal(&self, turns: f64, [low, high]: [f64; 2], samplings: &[Sampling], values: &[f64]) -> f64 {
        let (value, period) = (values[self.parameter], (turns * self.period(values)).abs());
        let least = self.origin.map_or(-period / 2.0, |variable| samplings[variable].low.max(0.0));
        let least = least.min(high - period).max(low);
        value - period * ((value - least) / period).floor()
    }
}
