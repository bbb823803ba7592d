//! The weights that resampling gives to a pixel, by its distance from the sampled point.

use std::f32::consts::PI;

use weir_core::{Result, bail};

#[derive(Clone, Copy)]
pub struct Filter {
    /// Beyond this distance, every weight is zero.
    pub radius: f32,
    pub weight: fn(f32) -> f32,
}

impl Filter {
    pub fn named(name: &str) -> Result<Self> {
        let (radius, weight): (f32, fn(f32) -> f32) = match &name.to_ascii_lowercase()[..] {
            "lanczos1" => (1.0, |x| lanczos(1.0, x)),
            "lanczos3" => (3.0, |x| lanczos(3.0, x)),
            "lanczos5" => (5.0, |x| lanczos(5.0, x)),
            "gaussian" => (1.5, |x| if x < 1.5 { (-2.0 * x * x).exp() } else { 0.0 }),
            "box" => (1.0, |x| if x == 0.5 { 0.5 } else { f32::from(x < 0.5) }),
            "triangle" => (1.0, |x| (1.0 - x).max(0.0)),
            "keyscubic" => (2.0, |x| keys_cubic(-0.5, x)),
            "mitchellcubic" => (2.0, mitchell_cubic),
            _ => bail!(InvalidArgument, "there is no kernel type '{name}'"),
        };
        Ok(Self { radius, weight })
    }
}

fn lanczos(radius: f32, x: f32) -> f32 {
    match x {
        ..=1e-3 => 1.0,
        _ if x > radius => 0.0,
        _ => radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x),
    }
}

/// The interpolating cubic whose slope at distance 1 is `slope`.
pub fn keys_cubic(slope: f32, x: f32) -> f32 {
    match x {
        ..1.0 => ((slope + 2.0) * x - (slope + 3.0)) * x * x + 1.0,
        1.0..2.0 => slope * (x - 1.0) * (x - 2.0) * (x - 2.0),
        _ => 0.0,
    }
}

fn mitchell_cubic(x: f32) -> f32 {
    match x {
        ..1.0 => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
        1.0..2.0 => ((2.0 - 7.0 / 18.0 * x) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
        _ => 0.0,
    }
}
