//! Work that repeats itself lives on the blocks that it has freed.

use std::hint::black_box;

use weir_kernels::stock::{Allocator, Stock};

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
