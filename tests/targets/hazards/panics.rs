//! Rust panics through traced frames. The protocol is that of hazard.h.

use std::io::BufRead;
use std::panic::{catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicI64, Ordering};

const ANY: i64 = i64::MIN;
static NUMBERS_GIVEN: AtomicI64 = AtomicI64::new(1000);

fn fresh_number() -> i64 {
    NUMBERS_GIVEN.fetch_add(1, Ordering::SeqCst)
}

fn expect(function: &str, argument: i64, result: Option<i64>, depth: i64) {
    let how = result.map_or("unwind", |_| "return");
    let result = result.unwrap_or(ANY);
    println!("call {ANY} {function} {argument} {how} {result} {depth}");
}

/// Hides a function from the optimiser, which would otherwise change how it is called.
fn opaque(function: fn(i64) -> i64) -> fn(i64) -> i64 {
    unsafe { std::ptr::read_volatile(&function) }
}

fn traced_leaf(x: i64) -> i64 {
    x * 31 + 7
}

fn call_leaf(depth: i64) {
    let x = fresh_number();
    assert_eq!(opaque(traced_leaf)(x), x * 31 + 7);
    expect("traced_leaf", x, Some(x * 31 + 7), depth);
}

struct Witness;

impl Drop for Witness {
    fn drop(&mut self) {
        call_leaf(2);
    }
}

fn traced_panic_if_odd(x: i64) -> i64 {
    expect("traced_panic_if_odd", x, (x % 2 == 0).then_some(x / 2), 2);
    assert!(x % 2 == 0, "odd");
    x / 2
}

fn traced_with_drop(x: i64) -> i64 {
    expect("traced_with_drop", x, (x % 2 == 0).then_some(x / 2 + 1), 1);
    let _witness = Witness;
    opaque(traced_panic_if_odd)(x) + 1
}

fn traced_catch(x: i64) -> i64 {
    catch_unwind(|| opaque(traced_with_drop)(x)).unwrap_or(-1)
}

fn traced_resume(x: i64) -> i64 {
    expect("traced_resume", x, None, 0);
    catch_unwind(|| opaque(traced_with_drop)(x)).unwrap_or_else(|panic| resume_unwind(panic))
}

// SCENARIO(caught)
fn caught() {
    for parity in [0, 1, 1, 0] {
        let x = fresh_number() * 2 + parity;
        let wanted = if parity == 0 { x / 2 + 1 } else { -1 };
        assert_eq!(opaque(traced_catch)(x), wanted);
        expect("traced_catch", x, Some(wanted), 0);
        call_leaf(0);
    }
}

// SCENARIO(ending_threads)
fn ending_threads() {
    let start = |_| std::thread::spawn(|| opaque(traced_resume)(fresh_number() * 2 + 1));
    for thread in [0; 3].map(start) {
        assert!(thread.join().is_err());
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let round = match std::env::args().nth(1).as_deref() {
        Some("caught") => caught,
        _ => ending_threads,
    };
    println!("ready {}", std::process::id());
    for _ in std::io::stdin().lock().lines() {
        round();
        println!("ok");
    }
}
