//! Convolutions and pooling.

use super::{Finish, Random, check};
use crate::conv::{
    FilterShape, Images, PackedFilter, Padding, Window, add_filter_slope, conv2d, conv2d_unpacked,
};
use crate::depthwise::depthwise_conv2d;
use crate::pooling::{average_pool, max_pool};
use crate::{Activation, Epilogue, Pool};

#[derive(Clone, Copy, Debug)]
struct Case {
    /// Batch, height, width and channels.
    input: [usize; 4],
    window: Window,
    padding: Padding,
}

impl Case {
    fn random(random: &mut Random, channels: usize) -> Case {
        let mut pair = |choices: &[usize]| [random.pick(choices), random.pick(choices)];
        let window = Window {
            size: pair(&[1, 2, 3, 3, 5, 7]),
            strides: pair(&[1, 1, 2, 3]),
            dilations: pair(&[1, 1, 1, 2]),
        };
        let [top, left, bottom, right] = [(); 4].map(|()| random.pick(&[0, 0, 1, 2, 4]));
        let input = [1 + random.below(2), random.below(12), random.below(34), channels];
        Case { input, window, padding: Padding { top, left, bottom, right } }
    }

    fn square(input: [usize; 4], size: usize, stride: usize, margin: usize) -> Case {
        let window = Window { size: [size; 2], strides: [stride; 2], dilations: [1, 1] };
        Case {
            input,
            window,
            padding: Padding { top: margin, left: margin, bottom: margin, right: margin },
        }
    }

    fn images<'a>(&self, values: &'a [f32]) -> Images<'a> {
        let [batch, height, width, channels] = self.input;
        Images { values, batch, height, width, channels }
    }

    /// For each output pixel, its taps that are inside the image, each with its input's offset.
    fn windows(&self) -> Vec<Vec<(usize, usize)>> {
        let ([batch, height, width, channels], Window { size, strides, dilations }) =
            (self.input, self.window);
        let Padding { top, left, bottom, right } = self.padding;
        let starts = |axis: usize, padded: usize| {
            (0..padded.saturating_sub((size[axis] - 1) * dilations[axis])).step_by(strides[axis])
        };
        let mut windows = Vec::new();
        for image in 0..batch {
            for y in starts(0, top + height + bottom) {
                for x in starts(1, left + width + right) {
                    let locate = |tap: usize| {
                        let y = (y + tap / size[1] * dilations[0]).checked_sub(top)?;
                        let x = (x + tap % size[1] * dilations[1]).checked_sub(left)?;
                        (y < height && x < width)
                            .then(|| (tap, ((image * height + y) * width + x) * channels))
                    };
                    windows.push((0..size[0] * size[1]).filter_map(locate).collect());
                }
            }
        }
        windows
    }

    /// Checks a convolution, and the depthwise kernel too if each group has one input channel.
    fn check_conv(self, random: &mut Random, outputs: usize, groups: usize) {
        let Case { input: [.., inputs], window, padding } = self;
        let (windows, per_group) = (self.windows(), inputs / groups);
        let depth = window.size[0] * window.size[1] * per_group;
        let (input, filter) =
            (random.values(self.input.iter().product()), random.values(depth * outputs));
        let finish = Finish::new(random, outputs, windows.len() * outputs);
        let result = |index: usize| {
            let (output, mut sum) = (index % outputs, 0.0);
            for &(tap, pixel) in &windows[index / outputs] {
                for channel in 0..per_group {
                    let value = input[pixel + output / (outputs / groups) * per_group + channel];
                    sum += f64::from(value)
                        * f64::from(filter[(tap * per_group + channel) * outputs + output]);
                }
            }
            finish.apply(sum, output, index)
        };
        let expected: Vec<f64> = (0..windows.len() * outputs).map(result).collect();
        // The largest sums are about the root of the depth.
        let tolerance = 1e-5 * (depth as f64 + 1.0).sqrt();
        let (name, epilogue) =
            (format!("{self:?} to {outputs} in {groups} groups"), finish.epilogue());
        let shape =
            FilterShape { window, input_channels: inputs, output_channels: outputs, groups };
        check(&expected, tolerance, &name, |pool, out| {
            let packed = PackedFilter::new(&filter, shape).unwrap();
            conv2d(pool, self.images(&input), &packed, padding, out, &epilogue).unwrap();
        });
        check(&expected, tolerance, &format!("unpacked {name}"), |pool, out| {
            conv2d_unpacked(pool, self.images(&input), &filter, shape, padding, out, &epilogue)
                .unwrap();
        });
        if per_group == 1 {
            check(&expected, tolerance, &format!("depthwise {name}"), |pool, out| {
                depthwise_conv2d(
                    pool,
                    self.images(&input),
                    &filter,
                    &window,
                    padding,
                    out,
                    &epilogue,
                )
                .unwrap();
            });
        }
    }
}

#[test]
fn random_convolutions() {
    let random = &mut Random(1);
    for _ in 0..200 {
        let groups = random.pick(&[1, 1, 1, 2, 5]);
        let (inputs, outputs) =
            (random.pick(&[0, 1, 3, 3, 8, 19]), random.pick(&[1, 7, 16, 35, 70]));
        Case::random(random, groups * inputs).check_conv(random, groups * outputs, groups);
    }
}

#[test]
fn pointwise_and_deep_convolutions() {
    let random = &mut Random(2);
    Case::square([2, 9, 7, 34], 1, 1, 0).check_conv(random, 50, 2);
    Case::square([1, 9, 7, 900], 1, 2, 0).check_conv(random, 33, 1);
    Case::square([1, 9, 19, 301], 3, 2, 1).check_conv(random, 70, 1);
}

#[test]
fn winograd_convolutions() {
    let random = &mut Random(3);
    // Few tiles twice, a filter that is too large to keep transformed, and two that are kept.
    for (input, outputs, margin) in [
        ([1, 7, 8, 131], 70, 1),
        ([1, 12, 11, 131], 70, 1),
        ([1, 33, 30, 130], 230, 0),
        ([3, 13, 9, 67], 75, 1),
        ([1, 38, 33, 64], 64, 2),
    ] {
        Case::square(input, 3, 1, margin).check_conv(random, outputs, 1);
    }
}

#[test]
fn winograd_errors_stay_small_through_many_layers() {
    const CHANNELS: usize = 128;
    let (random, case) = (&mut Random(6), Case::square([1, 14, 14, CHANNELS], 3, 1, 1));
    let shape = FilterShape {
        window: case.window,
        input_channels: CHANNELS,
        output_channels: CHANNELS,
        groups: 1,
    };
    let epilogue = Epilogue { activation: Activation::RELU, ..Epilogue::default() };
    let mut direct = random.values(14 * 14 * CHANNELS);
    let mut winograd = direct.clone();
    for _ in 0..16 {
        let filter = random.values(9 * CHANNELS * CHANNELS);
        // A single row is too little for Winograd's method.
        let (input, pool) = (direct.clone(), &Pool::single());
        for (y, out) in direct.chunks_mut(14 * CHANNELS).enumerate() {
            let rows = y.saturating_sub(1)..14.min(y + 2);
            let values = &input[rows.start * 14 * CHANNELS..rows.end * 14 * CHANNELS];
            let rows = Images { height: rows.len(), ..case.images(values) };
            let padding =
                Padding { top: (y == 0).into(), bottom: (y == 13).into(), ..case.padding };
            conv2d_unpacked(pool, rows, &filter, shape, padding, out, &epilogue).unwrap();
        }
        let (input, packed) = (winograd.clone(), PackedFilter::new(&filter, shape).unwrap());
        conv2d(pool, case.images(&input), &packed, case.padding, &mut winograd, &epilogue).unwrap();
    }
    let largest = direct.iter().copied().fold(0.0, f32::max);
    let error =
        direct.iter().zip(&winograd).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max) / largest;

    assert!(0.0 < error && error < 2e-5, "the relative error is {error}");
}

#[test]
fn depthwise_convolutions() {
    let random = &mut Random(4);
    for _ in 0..150 {
        let (channels, multiplier) = (random.pick(&[1, 5, 16, 43]), random.pick(&[1, 1, 3]));
        Case::random(random, channels).check_conv(random, channels * multiplier, channels);
    }
    for (size, stride) in [(3, 1), (3, 2), (5, 1), (5, 2)] {
        Case::square([1, 23, 45, 50], size, stride, size / 2).check_conv(random, 50, 50);
    }
}

#[test]
fn pooling_leaves_out_padding_and_only_means_keep_nan() {
    let random = &mut Random(5);
    for _ in 0..100 {
        let channels = random.pick(&[1, 8, 19, 83]);
        let case = Case::random(random, channels);
        let mut input = random.values(case.input.iter().product());
        input.iter_mut().step_by(997).for_each(|value| *value = f32::NAN);
        let (mut maxima, mut means) = (Vec::new(), Vec::new());
        for taps in case.windows() {
            for channel in 0..channels {
                let values = taps.iter().map(|&(_, pixel)| f64::from(input[pixel + channel]));
                let sum: f64 = values.clone().sum();
                maxima.push(values.fold(f32::MIN.into(), f64::max));
                means.push(sum / taps.len() as f64);
            }
        }
        let (images, name) = (case.images(&input), format!("{case:?}"));
        check(&maxima, 0.0, &name, |pool, out| {
            max_pool(pool, images, &case.window, case.padding, out)
        });
        check(&means, 1e-6, &name, |pool, out| {
            average_pool(pool, images, &case.window, case.padding, out)
        });
    }
}

#[test]
fn filter_slopes_agree_with_a_plain_loop() {
    let random = &mut Random(11);
    for _ in 0..40 {
        let (channels, outputs) = (random.pick(&[1, 3, 7, 13]), random.pick(&[16, 32, 48, 64, 80]));
        let case = Case::random(random, channels);
        let (windows, taps) = (case.windows(), case.window.size[0] * case.window.size[1]);
        let input = random.values(case.input.iter().product());
        let slope = random.values(windows.len() * outputs);
        let mut expected = vec![0.0; taps * channels * outputs];
        for (window, slope) in windows.iter().zip(slope.chunks(outputs)) {
            for (&(tap, pixel), at) in
                window.iter().flat_map(|it| (0..channels * outputs).map(move |at| (it, at)))
            {
                let term = f64::from(input[pixel + at / outputs]) * f64::from(slope[at % outputs]);
                expected[tap * channels * outputs + at] += term;
            }
        }
        let tolerance = 1e-5 * (windows.len() as f64 + 1.0).sqrt();
        check(&expected, tolerance, &format!("{case:?} to {outputs}"), |pool, out| {
            out.fill(0.0);
            let images = (case.images(&input), case.window, case.padding);
            assert_eq!(add_filter_slope(pool, images, &slope, out), !slope.is_empty());
        });
    }
}
