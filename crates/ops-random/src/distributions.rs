//! Single draws from the gamma, Poisson and binomial distributions.

use weir_op::engine::philox::{Philox, unit_f64s};

use crate::plain::normal_f64s;

/// Sound parameters are accepted at least one time in five, so only others get this far.
const MAX_ATTEMPTS: usize = 1000;
/// From this mean on, rejection is quicker than counting events.
pub const LARGE_MEAN: f64 = 10.0;

/// A block makes two numbers, and the second is handed out first.
pub struct Draws {
    at: Philox,
    spare_uniform: Option<f64>,
    spare_normal: Option<f64>,
}

impl Draws {
    pub fn new(at: Philox) -> Self {
        Self { at, spare_uniform: None, spare_normal: None }
    }

    fn uniform(&mut self) -> f64 {
        next(&mut self.at, &mut self.spare_uniform, |at| unit_f64s(at.block()))
    }

    fn normal(&mut self) -> f64 {
        next(&mut self.at, &mut self.spare_normal, normal_f64s)
    }

    /// Marsaglia and Tsang, "A simple method for generating gamma variables".
    pub fn gamma(&mut self, alpha: f64) -> f64 {
        if alpha == 1.0 {
            return -(-self.uniform()).ln_1p();
        }
        let d = alpha + if alpha < 1.0 { 2.0 / 3.0 } else { -1.0 / 3.0 };
        let c = 1.0 / 3.0 / d.sqrt();
        loop {
            let x = self.normal();
            let root = 1.0 + c * x;
            if root <= 0.0 {
                continue;
            }
            let (v, u) = (root * root * root, self.uniform());
            if u < 1.0 - 0.0331 * (x * x) * (x * x) || u.ln() < 0.5 * x * x + d * (1.0 - v + v.ln())
            {
                return if alpha < 1.0 { d * v * self.uniform().powf(1.0 / alpha) } else { d * v };
            }
        }
    }

    /// Hörmann, "The transformed rejection method for generating Poisson random variables".
    /// A draw above `limit` is made again.
    pub fn poisson(&mut self, rate: f64, limit: f64) -> f64 {
        if rate < LARGE_MEAN {
            let (least, mut product) = ((-rate).exp(), 1.0);
            let has_ended = |_: &u32| {
                product *= self.uniform();
                product <= least
            };
            return (0..).find(has_ended).map_or(0.0, f64::from);
        }
        // Every attempt would fail.
        if rate.is_nan() || rate - 40.0 * rate.sqrt() > limit {
            return if rate > limit { limit } else { rate };
        }
        let b = 0.931 + 2.53 * rate.sqrt();
        let (a, scale) = (-0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4));
        let accepted = self.transformed(a, b).find_map(|Attempt { spread, margin, v, slope }| {
            let k = (spread + rate + 0.43).floor();
            let is_sure = margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2.0);
            let is_hopeless = k < 0.0 || (margin < 0.013 && v > margin);
            let is_under =
                || (v * scale / slope).ln() <= -rate + k * rate.ln() - libm::lgamma(k + 1.0);
            (k <= limit && (is_sure || (!is_hopeless && is_under()))).then_some(k)
        });
        accepted.unwrap_or(if rate > limit { limit } else { rate })
    }

    /// Counts the successes among `count` trials by the gaps between them.
    pub fn few_successes(&mut self, count: f64, chance: f64) -> f64 {
        if count.is_nan() {
            return count;
        }
        let (log_failure, mut trials) = ((-chance).ln_1p(), 0.0);
        let has_ended = |_: &usize| {
            trials += (self.uniform().ln() / log_failure).ceil();
            trials > count
        };
        (0..MAX_ATTEMPTS).find(has_ended).map_or(f64::NAN, |successes| successes as f64)
    }

    /// Hörmann, "The generation of binomial random variates". `chance` is at most a half.
    pub fn many_successes(&mut self, n: f64, chance: f64) -> f64 {
        let deviation = (n * chance * (1.0 - chance)).sqrt();
        let b = 1.15 + 2.53 * deviation;
        let (a, scale) = (-0.0873 + 0.0248 * b + 0.01 * chance, (2.83 + 5.1 / b) * deviation);
        let (odds, mode) = (chance / (1.0 - chance), ((n + 1.0) * chance).floor());
        let log_ratio = |k: f64| {
            (mode + 0.5) * ((mode + 1.0) / (odds * (n - mode + 1.0))).ln()
                + (n + 1.0) * ((n - mode + 1.0) / (n - k + 1.0)).ln()
                + (k + 0.5) * (odds * (n - k + 1.0) / (k + 1.0)).ln()
                + stirling_error(mode)
                + stirling_error(n - mode)
                - stirling_error(k)
                - stirling_error(n - k)
        };
        let accepted = self.transformed(a, b).find_map(|Attempt { spread, margin, v, slope }| {
            let k = (spread + (n * chance + 0.5)).floor();
            let is_sure = margin >= 0.07 && v <= 0.92 - 4.2 / b;
            (is_sure || ((0.0..=n).contains(&k) && (v * scale / slope).ln() <= log_ratio(k)))
                .then_some(k)
        });
        accepted.unwrap_or(f64::NAN)
    }

    /// Points under the hat that both of Hörmann's methods use.
    fn transformed(&mut self, a: f64, b: f64) -> impl Iterator<Item = Attempt> {
        (0..MAX_ATTEMPTS).map(move |_| {
            let (u, v) = (self.uniform() - 0.5, self.uniform());
            let margin = 0.5 - u.abs();
            Attempt {
                spread: (2.0 * a / margin + b) * u,
                margin,
                v,
                slope: a / (margin * margin) + b,
            }
        })
    }
}

struct Attempt {
    /// How far the candidate is from the mean.
    spread: f64,
    /// How far the first uniform number is from the ends of its range.
    margin: f64,
    /// The second uniform number.
    v: f64,
    /// The derivative of `spread` by the first.
    slope: f64,
}

fn next(at: &mut Philox, spare: &mut Option<f64>, pair: impl Fn(Philox) -> [f64; 2]) -> f64 {
    spare.take().unwrap_or_else(|| {
        let [first, second] = pair(*at);
        (*at, *spare) = (at.skip(1), Some(first));
        second
    })
}

/// What Stirling's formula lacks of `ln(k!)`.
fn stirling_error(k: f64) -> f64 {
    if k <= 9.0 {
        let (n, half_log_tau) = (k.trunc() + 1.0, 0.5 * std::f64::consts::TAU.ln());
        return libm::lgamma(n) - ((n - 0.5) * n.ln() - n + half_log_tau);
    }
    let square = (k + 1.0) * (k + 1.0);
    (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / 1260.0 / square) / square) / (k + 1.0)
}
