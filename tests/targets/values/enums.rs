// Enums in each of the ways that rustc lays them out and passes them. Before a call, the program
// prints the function's name and the value as the trace should show it.
#![allow(warnings, enum_intrinsics_non_enums)]

use std::cmp::Ordering;
use std::convert::Infallible;
use std::mem::{discriminant, forget};
use std::num::{NonZeroU128, NonZeroU32, ParseIntError};

// std::hint::black_box is newer than Debian's rustc.
#[inline(always)]
fn black_box<T>(mut value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &mut value as *mut T, options(nostack)) };
    value
}

enum Shape {
    Dot,
    Circle(f32),
    Box { width: u16, height: u16 },
}

enum Token {
    End,
    Word(&'static str),
    Owned(String),
    Numbers(Vec<Option<u8>>),
    Span(u32, u64),
}

#[repr(i32)]
enum Signed {
    Low(u32),
    High(u32),
}

enum Only {
    One(u32, u8),
}

enum Dead {
    Never(Infallible),
    Flag(bool),
    Off,
}

enum Lone {
    Unit,
}

struct Id(u32);

#[repr(C)]
struct Handle(u32);

#[repr(C)]
struct Wide(u64);

#[repr(packed)]
struct Packed(u8, u32);

struct Record {
    id: Option<u16>,
    state: Result<char, bool>,
}

// The name in each keeps rustc from merging functions whose code would be the same.
macro_rules! cases {
    ($($name:ident: $type:ty { $($value:expr => $text:expr),* })*) => {
        $(mod $name {
            use super::*;

            #[inline(never)]
            fn direct(value: $type, after: u16) -> $type {
                black_box((after, stringify!($name)));
                black_box(value)
            }

            #[inline(never)]
            fn indirect(value: $type, after: u16) -> $type {
                black_box((stringify!($name), after));
                black_box(value)
            }

            #[inline(never)]
            extern "C" fn foreign(value: $type, after: u16) -> $type {
                black_box((stringify!($name), after, 0));
                black_box(value)
            }

            #[inline(never)]
            fn referred(value: &$type, after: u16) {
                black_box((value, after, stringify!($name)));
            }

            // An optimiser need not pass more than the tag to this one, or from the next.
            #[inline(never)]
            fn glancing(value: $type, after: u16) {
                black_box((discriminant(&value), after, stringify!($name)));
                forget(value);
            }

            #[inline(never)]
            fn glanced_at(value: $type, after: u16) -> $type {
                black_box((after, stringify!($name), 0));
                black_box(value)
            }

            pub fn run() {
                $(
                    println!("{} {}", stringify!($name), $text);
                    black_box(direct(black_box($value), black_box(7)));
                    let pointer: fn($type, u16) -> $type = indirect;
                    black_box(black_box(pointer)(black_box($value), 7));
                    black_box(foreign(black_box($value), black_box(7)));
                    referred(black_box(&$value), black_box(7));
                    glancing(black_box($value), black_box(7));
                    let result = glanced_at(black_box($value), black_box(7));
                    black_box(discriminant(&result));
                    forget(result);
                )*
            }
        })*

        fn run_cases() {
            $($name::run();)*
        }
    };
}

cases! {
    byte: Option<u8> { Some(200) => "Some(200)", None => "None" }
    word: Option<u32> { Some(3) => "Some(3)", None => "None" }
    long: Option<i64> { Some(-3) => "Some(-3)", None => "None" }
    real: Option<f64> { Some(2.5) => "Some(2.5)", None => "None" }
    huge: Option<u128> { Some(5) => "Some(5)", None => "None" }
    flag: Option<bool> { Some(true) => "Some(true)", Some(false) => "Some(false)", None => "None" }
    letter: Option<char> { Some('é') => "Some('é')", Some('語') => "Some('語')", None => "None" }
    order: Option<Ordering> { Some(Ordering::Less) => "Some(Less)", None => "None" }
    nonzero: Option<NonZeroU32> { None => "None" }
    nonzero_huge: Option<NonZeroU128> { None => "None" }
    text: Option<&'static str> { Some("tea") => "Some(\"tea\")", None => "None" }
    owned: Option<String> { Some("tea".to_string()) => "Some(\"tea\")", None => "None" }
    nested: Option<Option<u32>> {
        Some(Some(1)) => "Some(Some(1))", Some(None) => "Some(None)", None => "None" }
    pair: Option<(u32, bool)> { Some((4, true)) => "Some((4, true))", None => "None" }
    triple: Option<(u32, u32)> { Some((4, 5)) => "Some((4, 5))", None => "None" }
    bytes: Option<[u8; 2]> { Some([1, 2]) => "Some([1, 2])", None => "None" }
    same: Result<u32, u32> { Ok(1) => "Ok(1)", Err(2) => "Err(2)" }
    signs: Result<i32, u32> { Ok(-1) => "Ok(-1)", Err(2) => "Err(2)" }
    address: Result<usize, *const u8> { Ok(9) => "Ok(9)", Err(8 as *const u8) => "Err(0x8)" }
    mixed: Result<f32, u32> { Ok(0.5) => "Ok(0.5)", Err(2) => "Err(2)" }
    unit: Result<(), i32> { Ok(()) => "Ok({})", Err(-2) => "Err(-2)" }
    small: Result<u32, ParseIntError> {
        "12".parse() => "Ok(12)", "x".parse() => "Err({kind=InvalidDigit})" }
    large: Result<i64, ParseIntError> {
        "-12".parse() => "Ok(-12)", "".parse() => "Err({kind=Empty})" }
    either: Result<&'static str, u8> { Ok("tea") => "Ok(\"tea\")", Err(3) => "Err(3)" }
    message: Result<u64, String> { Ok(1) => "Ok(1)", Err("bad".to_string()) => "Err(\"bad\")" }
    sure: Result<u32, Infallible> { Ok(6) => "Ok(6)" }
    never: (Option<Infallible>, u8) { (None, 1) => "(None, 1)" }
    doomed: Result<Infallible, u32> { Err(6) => "Err(6)" }
    dead: Dead { Dead::Flag(true) => "Flag(true)", Dead::Flag(false) => "Flag(false)",
        Dead::Off => "Off" }
    lone: Result<u32, Lone> { Ok(4) => "Ok(4)", Err(Lone::Unit) => "Err(Unit)" }
    alone: (Lone, u8) { (Lone::Unit, 1) => "(Unit, 1)" }
    only: Only { Only::One(1, 2) => "One(1, 2)" }
    signed: Signed { Signed::Low(1) => "Low(1)", Signed::High(2) => "High(2)" }
    shape: Shape { Shape::Dot => "Dot", Shape::Circle(1.5) => "Circle(1.5)",
        Shape::Box { width: 2, height: 3 } => "Box{width=2, height=3}" }
    token: Token { Token::End => "End", Token::Word("a") => "Word(\"a\")",
        Token::Owned("b".to_string()) => "Owned(\"b\")", Token::Span(1, 2) => "Span(1, 2)",
        Token::Numbers(vec![Some(1), None]) => "Numbers([Some(1), None])" }
    id: Option<Id> { Some(Id(5)) => "Some((5))", None => "None" }
    handle: Option<Handle> { Some(Handle(5)) => "Some((5))", None => "None" }
    wide: Option<Wide> { Some(Wide(5)) => "Some((5))", None => "None" }
    packed: Packed { Packed(1, 2) => "(1, 2)" }
    floats: (f32, f32, f32) { (1.0, 2.0, 3.0) => "(1.0, 2.0, 3.0)" }
    record: Record { Record { id: Some(1), state: Ok('x') } => "{id=Some(1), state=Ok('x')}",
        Record { id: None, state: Err(true) } => "{id=None, state=Err(true)}" }
}

#[inline(never)]
fn parse(text: &str) -> Result<Option<i64>, String> {
    match text {
        "" => Ok(None),
        _ => text
            .parse()
            .map(Some)
            .map_err(|_| format!("not a number: {text}")),
    }
}

fn main() {
    run_cases();
    for text in ["1", "", "x", "4"] {
        drop(black_box(parse(black_box(text))));
    }
}
