// What Rust adds to values and to names.

// std::hint::black_box is newer than Debian's rustc.
#[inline(always)]
fn black_box<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}

struct Counter {
    total: u64,
}

impl Counter {
    #[inline(never)]
    fn add(&mut self, step: u8) -> u64 {
        self.total += u64::from(step);
        self.total
    }
}

#[inline(never)]
fn scalars(a: i32, b: f64, c: bool, d: char, e: u64) -> f32 {
    black_box(a as f32 + b as f32 + f32::from(u8::from(c)) + d as u32 as f32 + e as f32)
}

#[inline(never)]
fn words(name: &str, numbers: &[u16], owned: String, list: &Vec<i32>) -> usize {
    black_box((name, numbers, list));
    black_box(owned).len()
}

#[inline(never)]
fn first(line: &str) -> &str {
    black_box(line).split(' ').next().unwrap()
}

#[inline(never)]
fn pairs(maybe: Option<&u8>, corner: (i32, f32), last: i16) -> Option<usize> {
    black_box(maybe);
    black_box(corner);
    black_box(Some(black_box(last) as usize))
}

fn main() {
    black_box(pairs(black_box(None), black_box((5, 0.5)), black_box(-3)));
    let mut counter = black_box(Counter { total: 40 });
    black_box(counter.add(black_box(2)));
    black_box(scalars(
        black_box(-1),
        black_box(2.5),
        black_box(true),
        black_box('A'),
        black_box(7),
    ));
    let list = vec![-1, -2];
    black_box(words(
        black_box("héllo"),
        black_box(&[1, 2, 3]),
        "mine".to_string(),
        black_box(&list),
    ));
    black_box(first(black_box("one two")));
}
