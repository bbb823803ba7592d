//! The statuses of small jobs that ask for what will never come.

use std::sync::atomic::AtomicBool;

use weir_core::Code;
use weir_graph::Attr;
use weir_op::Interruptions;

use super::refusals::{Job, assert_all, filled, job};

#[test]
fn a_sampler_does_not_wait_for_classes_that_never_come_up() {
    let sampler = |unigrams: [f32; 3]| {
        let unigrams = Attr::List(unigrams.map(Attr::Float).into());
        job!("FixedUnigramCandidateSampler", [filled(&[1, 1], 0i64)]; unigrams = unigrams,
            num_true = Attr::Int(1), num_sampled = Attr::Int(2), unique = Attr::Bool(true),
            range_max = Attr::Int(3))
    };
    sampler([1e3, 0.0, 1.0]).run(Interruptions::default()).unwrap();

    // Ends the draws if they are not refused.
    let is_cancelled = AtomicBool::new(true);
    let cancelled = Interruptions { is_cancelled: Some(&is_cancelled), deadline: None };
    let jobs = [[1e20, 2.0, 3.0], [1e-20, 1.0, 0.0], [0.0, 0.0, 1.0]].map(sampler);
    assert_all(jobs, Code::InvalidArgument, |job| job.run(cancelled));
}

#[test]
fn a_negative_timeout_of_unbatch_has_passed() {
    let (rows, index) = (filled(&[1], 0f32), filled(&[1, 3], 1i64));
    let absent =
        job!("Unbatch", [rows], [index], [filled(&[], 2i64)]; timeout_micros = Attr::Int(-1));
    assert_all([absent], Code::DeadlineExceeded, |job| job.run(Interruptions::default()));
}

#[test]
fn one_gradient_cannot_serve_two_runs_of_a_batch() {
    let (rows, index) = (filled(&[2], 0f32), filled(&[2, 3], 1i64));
    let twice = job!("UnbatchGrad", [rows], [index], [rows], [filled(&[], 1i64)]);
    assert_all([twice], Code::InvalidArgument, |job| job.run(Interruptions::default()));
}
