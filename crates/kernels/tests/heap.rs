//! Work that repeats itself lives on the blocks that it has freed, and a sandbox counts its own.

use std::hint::black_box;

use weir_kernels::Pool;
use weir_kernels::heap::{Allocator, Sandbox, Stock};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Has blocks that grow, that must be zero, and that are smaller than an address.
fn job(len: usize) -> usize {
    let mut grown = Vec::new();
    (0..len).for_each(|index| black_box(&mut grown).push(index));
    let mut zeros = black_box(vec![0u8; len]);
    let sum = zeros.iter().map(|&zero| usize::from(zero)).sum::<usize>();
    black_box(&mut zeros).fill(9);
    sum + grown.iter().sum::<usize>() + usize::from(*black_box(Box::new(1u8)))
}

#[test]
fn a_repeated_job_needs_the_system_only_once() {
    let mut stock = Stock::default();
    assert_eq!(stock.lend(|| job(100)), 4951);
    let first = stock.system_calls();
    assert!(first > 0);
    stock.seal();
    std::thread::spawn(move || {
        (0..5).for_each(|_| assert_eq!(stock.lend(|| job(100)), 4951));
        assert_eq!(stock.system_calls(), first);
    })
    .join()
    .unwrap();
}

#[test]
fn a_sealed_stock_keeps_no_new_size() {
    let mut stock = Stock::default();
    stock.seal();
    (0..3).for_each(|_| stock.lend(|| drop(black_box(vec![1u8; 77]))));
    assert_eq!(stock.system_calls(), 6);
}

#[test]
fn blocks_may_enter_and_leave() {
    let (mut stock, outer) = (Stock::default(), black_box(vec![1u64; 50]));
    let inner = stock.lend(|| {
        drop(outer);
        black_box(vec![2u64; 50])
    });
    assert_eq!(stock.system_calls(), 0);
    drop(stock);
    assert_eq!(inner, [2; 50]);
}

#[test]
fn a_sandbox_pays_for_its_blocks_until_anyone_frees_them() {
    let (sandbox, outer) = (Sandbox::new(1000, None), black_box(vec![0u8; 5000]));
    let inside = sandbox.enter();
    let mut grown = black_box(vec![1u8; 100]);
    grown.reserve_exact(500);
    drop(outer);
    assert_eq!((Sandbox::admits(400), Sandbox::admits(401)), (true, false));
    drop(inside);
    assert_eq!((sandbox.used(), Sandbox::admits(usize::MAX)), (600, true));
    std::thread::spawn(|| drop(grown)).join().unwrap();
    assert_eq!(sandbox.used(), 0);
}

#[test]
fn workers_and_new_threads_are_in_the_callers_sandbox() {
    let (sandbox, pool) = (Sandbox::new(3 << 19, None), Pool::new(4));
    let is_inside = || Sandbox::current().is_some_and(|it| it.budget() == 3 << 19);
    let inside = sandbox.enter();
    let both = std::sync::Barrier::new(2);
    pool.run(2, |_| assert!((both.wait(), is_inside()).1));
    let first = Sandbox::bequeath(is_inside).unwrap();
    assert!(Sandbox::bequeath(is_inside).is_err());
    assert!(std::thread::spawn(first).join().unwrap());
    drop(inside);
    pool.run(2, |_| assert!(!(both.wait(), is_inside()).1));
}
