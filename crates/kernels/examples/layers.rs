//! Prints the speed of the kernels on the layers of four well-known models, beside the FMA peak.
//!
//! `cargo run --release -p weir-kernels --example layers -- [THREADS] [MODEL]`
//!
//! A model's layers run in turn, each with its own weights, so the caches are as cold as in a real
//! run. Times are minima. GFLOP/s count direct arithmetic, so Winograd can exceed the peak.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use weir_kernels::conv::{FilterShape, Images, PackedFilter, Padding, Window, conv2d};
use weir_kernels::depthwise::depthwise_conv2d;
use weir_kernels::gemm::{Matrix, Offsets, PackedMatrix, gemm, gemm_batched};
use weir_kernels::{
    Activation, Epilogue, FloatMode, Isa, Pool, dispatch, lstm_cell, normalize, pooling,
};

/// The length of the largest tensor.
const TENSOR_LEN: usize = 112 * 112 * 96;

type Kernel = Box<dyn Fn(&Pool, &[f32], &mut [f32])>;

struct Layer {
    name: String,
    multiply_adds: usize,
    run: Kernel,
}

fn layer(
    name: String,
    multiply_adds: usize,
    run: impl Fn(&Pool, &[f32], &mut [f32]) + 'static,
) -> Layer {
    Layer { name, multiply_adds, run: Box::new(run) }
}

fn weights(len: usize) -> Vec<f32> {
    let period: Vec<f32> =
        (0..201).map(|index| (index * 7919 % 201) as f32 * 1e-4 - 0.01).collect();
    let mut values = period.repeat(len.div_ceil(period.len()));
    values.truncate(len);
    values
}

fn square(size: usize, stride: usize) -> (Window, Padding) {
    let margin = size / 2;
    let padding = Padding { top: margin, left: margin, bottom: margin, right: margin };
    (Window { size: [size; 2], strides: [stride; 2], dilations: [1, 1] }, padding)
}

fn image(values: &[f32], side: usize, channels: usize) -> Images<'_> {
    Images {
        values: &values[..side * side * channels],
        batch: 1,
        height: side,
        width: side,
        channels,
    }
}

fn normalized(values: &[f32]) -> Epilogue<'_> {
    Epilogue {
        scale: Some(values),
        bias: Some(values),
        residual: None,
        activation: Activation::RELU6,
    }
}

fn conv(side: usize, inputs: usize, outputs: usize, size: usize, stride: usize) -> Layer {
    let ((window, padding), small) = (square(size, stride), side / stride);
    let shape = FilterShape { window, input_channels: inputs, output_channels: outputs, groups: 1 };
    let (len, bias) = (size * size * inputs * outputs, weights(outputs));
    let filter = PackedFilter::new(&weights(len), shape).unwrap();
    layer(
        format!("conv {size}x{size}/{stride} {side}² {inputs}>{outputs}"),
        small * small * len,
        move |pool, input, out| {
            let out = &mut out[..small * small * outputs];
            // These are the layers that end a residual block.
            let residual =
                (size == 1 && outputs == 4 * inputs).then(|| &input[TENSOR_LEN - out.len()..]);
            let epilogue = Epilogue { residual, ..normalized(&bias) };
            conv2d(pool, image(input, side, inputs), &filter, padding, out, &epilogue).unwrap();
        },
    )
}

fn depthwise(side: usize, channels: usize, stride: usize) -> Layer {
    let ((window, padding), len) = (square(3, stride), (side / stride).pow(2) * channels);
    let (filter, bias) = (weights(9 * channels), weights(channels));
    layer(
        format!("depthwise 3x3/{stride} {side}² {channels}"),
        9 * len,
        move |pool, input, out| {
            let input = image(input, side, channels);
            depthwise_conv2d(
                pool,
                input,
                &filter,
                &window,
                padding,
                &mut out[..len],
                &normalized(&bias),
            )
            .unwrap();
        },
    )
}

fn dense(m: usize, k: usize, n: usize, activation: Activation) -> Layer {
    let (packed, bias) =
        (PackedMatrix::new(Matrix::new(&weights(k * n), k, n)).unwrap(), weights(n));
    layer(format!("dense {m}x{k}x{n}"), m * k * n, move |pool, input, out| {
        let epilogue = Epilogue { bias: Some(&bias), activation, ..Epilogue::default() };
        gemm(pool, Matrix::new(input, m, k), &packed, out, n, &epilogue).unwrap();
    })
}

fn resnet() -> Vec<Layer> {
    let max_pool = layer("max pool".into(), 0, |pool, input, out| {
        let (window, padding) = square(3, 2);
        pooling::max_pool(pool, image(input, 112, 64), &window, padding, &mut out[..56 * 56 * 64]);
    });
    let (mut layers, mut side, mut inputs) = (vec![conv(224, 3, 64, 7, 2), max_pool], 56, 64);
    for (width, blocks, first_stride) in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)] {
        layers.push(conv(side, inputs, 4 * width, 1, first_stride));
        for block in 0..blocks {
            let stride = if block == 0 { first_stride } else { 1 };
            layers.push(conv(side, inputs, width, 1, stride));
            (side, inputs) = (side / stride, 4 * width);
            layers.extend([conv(side, width, width, 3, 1), conv(side, width, inputs, 1, 1)]);
        }
    }
    layers.push(dense(1, 2048, 1000, Activation::None));
    layers
}

fn mobilenet() -> Vec<Layer> {
    let mut layers = vec![conv(224, 3, 32, 3, 2), depthwise(112, 32, 1), conv(112, 32, 16, 1, 1)];
    let (mut side, mut inputs) = (112, 16);
    for (outputs, blocks, first_stride) in
        [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    {
        for block in 0..blocks {
            let (stride, wide) = (if block == 0 { first_stride } else { 1 }, 6 * inputs);
            layers.extend([conv(side, inputs, wide, 1, 1), depthwise(side, wide, stride)]);
            (side, inputs) = (side / stride, outputs);
            layers.push(conv(side, wide, outputs, 1, 1));
        }
    }
    layers.extend([conv(7, 320, 1280, 1, 1), dense(1, 1280, 1000, Activation::None)]);
    layers
}

fn minilm() -> Vec<Layer> {
    const TOKENS: usize = 128;
    const WIDTH: usize = 384;
    const HEAD: usize = 32;
    const SCORES: usize = TOKENS * TOKENS;
    const HEADS: usize = WIDTH / HEAD;
    fn head(values: &[f32]) -> Matrix<'_> {
        Matrix::strided(values, TOKENS, HEAD, WIDTH, 1)
    }
    let scores = || {
        layer("attention scores".into(), SCORES * WIDTH, |pool, input, out| {
            let batch: [_; HEADS] =
                std::array::from_fn(|h| Offsets { a: h * HEAD, b: h * HEAD, out: h * SCORES });
            gemm_batched(
                pool,
                head(input),
                head(input).transposed(),
                &batch,
                out,
                TOKENS,
                &Epilogue::default(),
            )
            .unwrap();
        })
    };
    let softmax = || {
        layer("softmax".into(), 0, |pool, input, out| {
            pool.for_rows(&mut out[..HEADS * SCORES], TOKENS, 2 * TOKENS, |first, out| {
                normalize::softmax(&input[first * TOKENS..][..out.len()], TOKENS, out);
            });
        })
    };
    let mix = || {
        layer("attention mix".into(), SCORES * WIDTH, |pool, input, out| {
            let batch: [_; HEADS] =
                std::array::from_fn(|h| Offsets { a: h * SCORES, b: h * HEAD, out: h * HEAD });
            gemm_batched(
                pool,
                Matrix::new(input, TOKENS, TOKENS),
                head(input),
                &batch,
                out,
                WIDTH,
                &Epilogue::default(),
            )
            .unwrap();
        })
    };
    let norm = || {
        let gamma = weights(WIDTH);
        layer("layer norm".into(), 0, move |pool, input, out| {
            pool.for_rows(&mut out[..TOKENS * WIDTH], WIDTH, WIDTH, |first, out| {
                normalize::layer_norm(
                    &input[first * WIDTH..][..out.len()],
                    &gamma,
                    &gamma,
                    1e-5,
                    out,
                );
            });
        })
    };
    let linear = |k, n| dense(TOKENS, k, n, Activation::None);
    let block = |_| {
        let expand = dense(TOKENS, WIDTH, 4 * WIDTH, Activation::Gelu);
        [
            linear(WIDTH, 3 * WIDTH),
            scores(),
            softmax(),
            mix(),
            linear(WIDTH, WIDTH),
            norm(),
            expand,
            linear(4 * WIDTH, WIDTH),
            norm(),
        ]
    };
    (0..6).flat_map(block).collect()
}

fn lstm() -> Vec<Layer> {
    let steps = || {
        let product = dense(1, 256, 1024, Activation::None);
        layer("100 steps".into(), 100 * product.multiply_adds, move |pool, input, out| {
            let (gates, state) = out.split_at_mut(1024);
            let (cell, hidden) = state[..512].split_at_mut(256);
            for _ in 0..100 {
                (product.run)(pool, hidden, gates);
                lstm_cell(pool, gates, &input[..256], 256, [cell, hidden]);
            }
        })
    };
    vec![
        dense(100, 128, 1024, Activation::None),
        steps(),
        dense(100, 256, 1024, Activation::None),
        steps(),
    ]
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The GFLOP/s of one core on twelve independent chains of vector multiply-adds.
fn peak<const LANES: usize>() -> f64 {
    const STEPS: usize = 20_000;
    let chains = || {
        dispatch(
            #[inline(always)]
            || {
                let (mut sums, factor) = (black_box([0.5f32; LANES]), black_box(0.5f32));
                for _ in 0..STEPS {
                    sums.iter_mut().for_each(|sum| *sum = sum.mul_add(factor, factor));
                }
                black_box(sums);
            },
        )
    };
    (0..500).map(|_| (2 * LANES * STEPS) as f64 / seconds(chains) / 1e9).fold(0.0, f64::max)
}

/// The median time of an empty job whose tasks wait for each other, and so run on all the threads.
fn hand_off(pool: &Pool) -> f64 {
    let job = || {
        let arrived = AtomicUsize::new(0);
        pool.run(pool.threads(), |_| {
            arrived.fetch_add(1, Relaxed);
            (0..1_000_000).find(|_| arrived.load(Relaxed) == pool.threads());
        });
    };
    let mut times: Vec<f64> = (0..2000).map(|_| seconds(job)).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn report(pool: &Pool, model: &str, layers: &[Layer]) {
    let mut memory = weights(2 * TENSOR_LEN + 16);
    let aligned = memory.as_ptr().align_offset(64);
    let (mut input, mut out) = memory[aligned..].split_at_mut(TENSOR_LEN);
    let (mut best, start) = (vec![f64::INFINITY; layers.len()], Instant::now());
    while start.elapsed() < Duration::from_secs(2) {
        for (layer, best) in layers.iter().zip(&mut best) {
            *best = best.min(seconds(|| (layer.run)(pool, input, out)));
            std::mem::swap(&mut input, &mut out);
        }
    }
    let print = |name: &str, counts: &dyn Fn(&Layer) -> bool| {
        let rows = || layers.iter().zip(&best).filter(|(layer, _)| counts(layer));
        let time: f64 = rows().map(|(_, time)| time).sum();
        let work: usize = rows().map(|(layer, _)| 2 * layer.multiply_adds).sum();
        println!(
            "{name:32} x{:<3} {:8.3} ms {:6.1} GFLOP/s",
            rows().count(),
            time * 1e3,
            work as f64 / time / 1e9
        );
    };
    for (index, first) in layers.iter().enumerate() {
        if layers[..index].iter().all(|layer| layer.name != first.name) {
            print(&format!("  {}", first.name), &|layer| layer.name == first.name);
        }
    }
    print(model, &|_| true);
}

fn main() {
    let mut arguments = std::env::args().skip(1);
    let pool =
        Pool::new(arguments.next().map_or(1, |threads| threads.parse().expect("a thread count")));
    let (wanted, _mode) = (arguments.next(), FloatMode::enter());
    match Isa::current() {
        Isa::Avx512 => println!("avx512: the FMA peak is {:.1} GFLOP/s a core", peak::<192>()),
        Isa::Avx2 => println!("avx2: the FMA peak is {:.1} GFLOP/s a core", peak::<96>()),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => println!("neon: the FMA peak is {:.1} GFLOP/s a core", peak::<96>()),
        Isa::Portable => println!("portable: no FMA"),
    }
    if pool.threads() > 1 {
        println!("a job that every thread joins: {:.0} ns", hand_off(&pool) * 1e9);
    }
    let models = [
        ("resnet", resnet as fn() -> _),
        ("mobilenet", mobilenet),
        ("minilm", minilm),
        ("lstm", lstm),
    ];
    for (model, layers) in models {
        if wanted.as_deref().is_none_or(|wanted| wanted == model) {
            let start = Instant::now();
            let layers = layers();
            println!("making and packing the weights of {model}: {:.0?}", start.elapsed());
            report(&pool, model, &layers);
        }
    }
}
