"""Where DWARF does not settle a value, it is right or unavailable."""

import pytest

from harness import build_text
from harness.values import traced


def is_right_or_unavailable(shown, true):
    if isinstance(shown, dict):
        return shown.keys() == true.keys() and all(
            is_right_or_unavailable(shown[key], true[key]) for key in true)
    return shown is None or shown == true


@pytest.mark.parametrize("flags", [[], ["-O"]])
def test_rust_with_the_convention_of_c(flags):
    program = build_text("ffi.rs", """
        fn black_box<T>(x: T) -> T { unsafe { std::ptr::read_volatile(&x) } }
        #[repr(C)] pub struct Pair { a: i32, b: i32 }
        #[inline(never)] #[no_mangle]
        pub extern "C" fn turn(pair: Pair, z: i64) -> Pair {
            black_box(z);
            black_box(Pair { a: pair.b, b: pair.a })
        }
        #[inline(never)] #[no_mangle]
        pub extern "C" fn plain(z: i64) -> i64 { black_box(z + 1) }
        fn main() {
            black_box(turn(black_box(Pair { a: 5, b: 6 }), black_box(77)));
            black_box(plain(black_box(8)));
        }""", *flags)
    turn, plain = traced(program, "-a", "-P", "turn;plain")
    assert is_right_or_unavailable(turn.args, {"pair": {"a": 5, "b": 6}, "z": 77})
    assert is_right_or_unavailable(turn.ret, {"a": 6, "b": 5})
    assert (plain.args, plain.ret) == ({"z": 8}, 9)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_copy_constructor_with_a_default_argument(compiler):
    program = build_text("copy.cc", """
        struct Count {
            long v;
            Count(long v) : v(v) {}
            Count(const Count &other, int more = 0) : v(other.v + more) {}
        };
        struct Holder { Count counts[1]; };
        Count make(long z) { return Count(z); }
        long take(Holder holder) { return holder.counts[0].v; }
        int main() { return take({{make(77)}}) != 77; }""", "-O0", compiler=compiler)
    make, take = traced(program, "-a", "-P", "make;take")
    shown = {**make.args, **take.args, "ret": make.ret}
    true = {"z": 77, "holder": {"counts": [{"v": 77}]}, "ret": {"v": 77}}
    assert shown == true if compiler == "clang++" else is_right_or_unavailable(shown, true)


@pytest.mark.parametrize("compiler, length", [("gcc", "0"), ("clang", "")])
def test_a_struct_that_ends_in_an_empty_array(compiler, length):
    program = build_text("empty.c", f"""
        struct head {{ float f; int rest[{length}]; }};
        long take(struct head head, long z) {{ return head.f + z; }}
        int main(void) {{ return take((struct head){{5}}, 77) != 82; }}""", "-O0",
                         compiler=compiler)
    [call] = traced(program, "-a", "-P", "take")
    assert is_right_or_unavailable(call.args, {"head": {"f": 5}, "z": 77})


def test_a_big_endian_member_is_not_misread():
    program = build_text("order.c", """
        struct __attribute__((scalar_storage_order("big-endian"))) header { int length; };
        int take(struct header *header) { return header->length; }
        int main(void) { struct header header = {5}; return take(&header) != 5; }""", "-O0",
                         compiler="gcc")
    [call] = traced(program, "-A", "take@*header")
    assert call.args == {"*header": {"length": None}}


def test_a_dropped_result_of_another_convention():
    program = build_text("dropped.c", """
        volatile long sink;
        static __attribute__((noinline, ms_abi)) long keep(long z) { sink = z; return z * 3; }
        int main(void) { keep(sink + 7); }""", "-O2", compiler="clang")
    [call] = traced(program, "-a", "-P", "keep")
    assert call.exit["unavailable"] == {"ret": "the compiler may have dropped it"}
