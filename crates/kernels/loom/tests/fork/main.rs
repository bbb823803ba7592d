//! The fork shield's own files under loom. This crate takes the names `std` and `libc`, so they get
//! loom's threads and atomics as they stand.

extern crate self as libc;
extern crate self as std;
extern crate std as real;

#[macro_use]
mod stand_ins;
#[path = "../../../src/fork/mod.rs"]
#[expect(dead_code, reason = "there is no pool here")]
mod fork;

use fork::{Shield, pause_if_forking, unshielded};
use loom::cell::UnsafeCell;
use real::rc::Rc;
use stand_ins::*;

/// What a thread changes under a lock. Loom fails any access that is not ordered with the others.
type State = UnsafeCell<()>;

fn change(state: &State) {
    state.with_mut(|_| ());
}

/// A fork copies the state between its handlers.
fn fork(state: &State) {
    let [before, in_parent, _] = HANDLERS.get().unwrap();
    before();
    state.with(|_| ());
    in_parent();
}

/// Tries the schedules of two threads, and then forks once more, which a leftover count would stall.
fn explore(one: fn(&State), other: fn(&State)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(4);
    builder.check(move || {
        // Loom takes making an atomic for a write, so each is first used before there are threads.
        drop(Shield::enter());
        let state = Rc::new(State::new(()));
        let same = state.clone();
        let thread = loom::thread::spawn(move || other(&same));
        one(&state);
        thread.join().unwrap();
        fork(&state);
    });
}

fn change_between_pauses(state: &State) {
    let _shield = Shield::enter();
    change(state);
    pause_if_forking();
    change(state);
    unshielded(|| ());
    change(state);
}

fn fork_under_a_shield(state: &State) {
    let _shield = Shield::enter();
    fork(state);
}

#[test]
fn a_fork_copies_nothing_that_is_being_changed() {
    explore(fork, change_between_pauses);
    explore(fork_under_a_shield, change_between_pauses);
}

#[test]
fn two_shielded_threads_fork_at_once() {
    explore(fork_under_a_shield, fork_under_a_shield);
}

#[test]
#[should_panic = "Causality violation"]
fn an_unshielded_change_is_noticed() {
    explore(fork, change);
}
