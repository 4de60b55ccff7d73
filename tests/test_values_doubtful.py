"""Where DWARF does not settle a value, it is right or unavailable."""

from pathlib import Path

import pytest

from harness import build_text, events, ptracer
from harness.values import refusal, traced


def is_right_or_unavailable(shown, true):
    if isinstance(shown, dict):
        return shown.keys() == true.keys() and all(
            is_right_or_unavailable(shown[key], true[key]) for key in true)
    return shown is None or shown == true


@pytest.mark.parametrize("name", ["#[no_mangle]", ""], ids=["plain", "mangled"])
@pytest.mark.parametrize("flags", [[], ["-O"]])
def test_rust_with_the_convention_of_c(flags, name):
    program = build_text("ffi.rs", """
        fn black_box<T>(x: T) -> T { unsafe { std::ptr::read_volatile(&x) } }
        #[repr(C)] pub struct Pair { a: i32, b: i32 }
        #[inline(never)] NAME
        pub extern "C" fn turn(pair: Pair, z: i64) -> Pair {
            black_box(z);
            black_box(Pair { a: pair.b, b: pair.a })
        }
        #[inline(never)] NAME
        pub extern "C" fn make(a: i32) -> Pair { black_box(Pair { a, b: 4 }) }
        #[inline(never)] NAME
        pub extern "C" fn plain(z: i64) -> i64 { black_box(z + 1) }
        #[inline(never)]
        pub fn native(pair: Pair) -> Pair { black_box(Pair { a: pair.a + 1, b: pair.b + 1 }) }
        fn main() {
            black_box(turn(black_box(Pair { a: 5, b: 6 }), black_box(77)));
            black_box(black_box(make as extern "C" fn(i32) -> Pair)(3));
            black_box(plain(black_box(8)));
            black_box(native(black_box(Pair { a: 1, b: 2 })));
        }""".replace("NAME", name), *flags)
    turn, make, plain, native = traced(program, "-a", "-P", "^(ffi::)?(turn|make|plain|native)$")
    assert is_right_or_unavailable(turn.args, {"pair": {"a": 5, "b": 6}, "z": 77})
    assert is_right_or_unavailable(turn.ret, {"a": 6, "b": 5})
    assert make.args == {"a": 3} and is_right_or_unavailable(make.ret, {"a": 3, "b": 4})
    assert (native.args, native.ret) == ({"pair": {"a": 1, "b": 2}}, {"a": 2, "b": 3})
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


ASSIGNED = """
    volatile long two = 2, sink;
    void __attribute__((noinline, weak)) use(long a, long b) { sink = a + b; }
    #define FUNCTIONS(how, prefix) \\
        how void prefix##reset(long a, long b) { a = 7; use(a, b); } \\
        how void prefix##changed(long a, long b) { a ^= 3; use(a, b); } \\
        how void prefix##fixed(const long a, long b) { use(b, a); }
    FUNCTIONS(static __attribute__((noinline)), local_)
    FUNCTIONS(static inline __attribute__((always_inline)), copy_)
    static inline __attribute__((always_inline)) void copy_copied(long a, long b)
    { a = b; use(a, b); }
    int main(void) {
        local_reset(1, two); local_changed(1, two); local_fixed(1, two);
        copy_reset(1, two); copy_changed(1, two); copy_fixed(1, two); copy_copied(1, two);
    }"""


@pytest.mark.parametrize("compiler, flag", [
    ("gcc", "-O3"), ("gcc", "-gno-variable-location-views"), ("gcc", "-gsplit-dwarf"),
    ("gcc", "-flto"), ("clang", "-O2")])
def test_a_constant_that_a_first_statement_assigned(compiler, flag):
    program = build_text("assigned.c", ASSIGNED, flag, compiler=compiler)
    ptracer("run", "-q", "-A", "local_reset;local_changed;local_fixed",
            "-A", "copy_reset;copy_changed;copy_fixed;copy_copied", program)
    shown = {event["fn"]: event["args"] for event in events() if "args" in event}
    assert len(shown) == 7
    assert all(is_right_or_unavailable(args, {"a": 1, "b": 2}) for args in shown.values()), shown
    assert shown["local_fixed"] == {"a": 1, "b": 2} and shown["copy_fixed"]["a"] == 1
    if flag == "-O3":
        assert shown["copy_reset"]["a"] == shown["copy_changed"]["a"] == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_packed_struct_that_looks_unpacked(compiler, level):
    program = build_text("packed.c", """
        struct odd { long a, b, c; };
        struct __attribute__((packed)) tight { long double x; long n, m; };
        struct loose { long double x; long n, m; };
        __attribute__((weak)) long take(struct odd a, struct tight t, struct loose l, long z)
        { return a.c + t.x + t.m + l.x + l.m + z; }
        int main(void)
        { take((struct odd){1, 2, 3}, (struct tight){4, 5, 6}, (struct loose){7, 8, 9}, 10); }
        """, level, compiler=compiler)
    [call] = traced(program, "-A", "take")
    assert call.args == {"a": {"a": 1, "b": 2, "c": 3}, "t": {"x": 4, "n": 5, "m": 6},
                         "l": {"x": 7, "n": 8, "m": 9}, "z": 10}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_union_of_bit_fields_that_packing_has_moved(compiler, level):
    """It is passed in memory, unless the union is packed too, which DWARF does not say."""
    program = build_text("askew.c", """
        struct __attribute__((packed)) s { char c; union { short a : 13; int b : 27; } u; };
        volatile long k;
        __attribute__((noinline)) void take(struct s s, long x, long y)
        { k = s.c + s.u.b; k = x; k = y; }
        int main(void) { long n = k; take((struct s){7, {.b = 84}}, n + 1000, n + 2000); }
        """, level, compiler=compiler)
    [call] = traced(program, "-A", "take@s.c,x,y")
    assert call.args == {"s.c": 7, "x": 1000, "y": 2000}


def test_a_bit_int_has_no_stated_width():
    program = build_text("bits.c", """
        void take(_BitInt(100) wide, _BitInt(17) *narrow, long z) {}
        int main(void) { _BitInt(17) n = -3; take(-5, &n, 77); }""", "-O0", compiler="clang")
    [call] = traced(program, "-A", "take@wide,*narrow,z")
    assert call.args == {"wide": None, "*narrow": None, "z": 77}
    assert call.enter["unavailable"]["wide"] == "its type is not decoded"


def test_another_convention_that_dwarf_does_not_track():
    program = build_text("windows.c", """
        volatile long sink;
        __attribute__((weak, ms_abi)) void two(long a, long b) { sink = a * b; }
        __attribute__((weak, ms_abi)) void four(long a, long b, long c, long d) { sink = a + b; }
        __attribute__((weak)) void usual(long a, long b, long c, long d) { sink = c << d; }
        int main(void) { two(1, 2); four(1, 2, 3, 4); usual(1, 2, 3, 4); }""", "-fno-var-tracking")
    two, four, usual = traced(program, "-A", "two;four;usual")
    true = {"a": 1, "b": 2, "c": 3, "d": 4}
    assert is_right_or_unavailable(two.args, {"a": 1, "b": 2})
    assert is_right_or_unavailable(four.args, true)
    assert usual.args == true


@pytest.mark.parametrize("definition, is_used", [
    ("struct door { long secret; }; static struct door mine; void *keep = &mine;", False),
    ("struct door { long width; }; long width_of(struct door *d) { return d->width; }", True)],
    ids=["private", "shared"])
def test_a_struct_that_is_only_declared(definition, is_used):
    other = build_text("other.c", definition, "-c")
    program = build_text("declared.c", """
        struct door;
        __attribute__((weak)) void pass(struct door *door) {}
        int main(void) { long width = 5; pass((struct door *)&width); }""", other)
    if is_used:
        assert traced(program, "-A", "pass@*door")[0].args == {"*door": {"width": 5}}
    else:
        assert "layout of struct door is not known" in refusal(program, "-A", "pass@*door")


@pytest.mark.parametrize("rival", ["library", "file"])
def test_a_declared_struct_with_two_meanings(rival):
    mine = build_text("mine.c", "struct door { long secret; }; void hide(struct door *d) {}", "-c")
    true = build_text("true.c", """
        struct door { double width; };
        struct door *make(void) { static struct door door = {5}; return &door; }""",
                      *(["-shared", "-fPIC", "-g0"] if rival == "library" else ["-c"]))
    program = build_text("rivals.c", """
        struct door *make(void);
        __attribute__((weak)) void pass(struct door *door) {}
        int main(void) { pass(make()); }""", mine, true)
    assert "layout of struct door is not known" in refusal(program, "-A", "pass@*door")


def test_structs_that_differ_only_in_what_they_point_to():
    files = [build_text(f"{tag}.c", f"""
        struct {tag} {{ {member} x; }};
        struct node {{ struct {tag} *data; }};
        void use_{tag}(struct node *n) {{}}""", "-c")
             for tag, member in [("whole", "long"), ("real", "double")]]
    program = build_text("nodes.c", """
        struct node;
        __attribute__((weak)) void pass(struct node *n) {}
        int main(void) { pass(0); }""", *files)
    assert "layout of struct node is not known" in refusal(program, "-A", "pass@n->data->x")


def test_a_rust_closure_has_a_parameter_that_is_not_listed():
    program = build_text("closure.rs", """
        fn main() {
            let base = std::env::args().count() as i64;
            let add = |n: i64, m: i64| base + n * m;
            std::process::exit(add(5, 6) as i32 - 31);
        }""")
    [call] = traced(program, "-a", "-P", "^closure::main::")
    assert is_right_or_unavailable(call.args, {"n": 5, "m": 6})


@pytest.mark.parametrize("model", ["global-dynamic", "initial-exec"])
def test_the_thread_local_variables_of_a_library(model, engine):
    library = build_text("local.c", """
        __thread long shared = 1;
        static __thread long own = 2;
        void set(long n) { shared += n; own += 2 * n; }
        long sum(void) { return shared + own; }""", "-shared", "-fPIC", f"-ftls-model={model}")
    program = build_text("threads.c", """
        #include <pthread.h>
        void set(long), sum(void);
        static __thread long before = 5;
        void *run(void *n) { set((long)n + before++); sum(); return 0; }
        int main(void) {
            pthread_t thread;
            run((void *)5);
            pthread_create(&thread, 0, run, (void *)15);
            return pthread_join(thread, 0);
        }""", library)
    trace = traced(program, engine, "-A", "sum@local@shared,own")
    assert [call.args for call in trace] == [{"shared": 11, "own": 22}, {"shared": 21, "own": 42}]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [[], ["-mavx"]])
def test_a_vector_whose_place_depends_on_the_options(compiler, flags):
    if flags and "avx" not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("the processor has no AVX")
    program = build_text("wide.c", """
        typedef long longs __attribute__((vector_size(32)));
        __attribute__((weak)) long take(longs v, double x, long z) { return v[0] + v[3] + x + z; }
        int main(void) { take((longs){1, 2, 3, 4}, 5, 6); }""", "-w", *flags, compiler=compiler)
    [call] = traced(program, "-a", "-P", "take")
    assert all(map(is_right_or_unavailable, call.args["v"] or [], [1, 2, 3, 4]))
    assert (call.args["x"], call.args["z"], call.ret) == (5, 6, 16)


@pytest.mark.parametrize("level", [0, 2])
def test_rust_arguments_that_move_up_into_dropped_ones(level):
    program = build_text("shifted.rs", """
        union Word { n: u64 }
        #[inline(never)]
        fn array(text: Box<str>, fixed: u64, bytes: [u8; 3], a: u64, b: u64) {
            println!("{:?}", (text, fixed, bytes, a, b));
        }
        #[inline(never)]
        fn unplaced(fixed: u64, word: Word, a: u64) {
            println!("{} {} {}", fixed, unsafe { word.n }, a);
        }
        fn main() {
            let n = std::env::args().count() as u64;
            array("bx".into(), 7, [n as u8, 2, 3], n + 10, n + 20);
            unplaced(7, Word { n }, n + 10);
        }""", f"-Copt-level={level}")
    array, unplaced = traced(program, "-A", "shifted::array@text,fixed,a,b",
                             "-A", "shifted::unplaced@fixed,a")
    true = {"text": "bx", "fixed": 7, "a": 11, "b": 21}
    assert is_right_or_unavailable(array.args, true) if level else array.args == true
    assert is_right_or_unavailable(unplaced.args, {"fixed": 7, "a": 11})


@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang++"])
def test_c_arguments_that_move_up_into_dropped_ones(compiler):
    program = build_text("shifted.cc" if "++" in compiler else "shifted.c", """
        struct head { long n; int rest[0]; };
        volatile long sink;
        __attribute__((noinline)) void keep(long *p) { sink = (long)p; sink = *p; }
        static __attribute__((noinline)) void take(long fixed, struct head head, long a) {
            keep(&fixed); sink = head.n; sink = a;
        }
        int main(int n, char **v) { struct head head = {n}; take(7, head, n + 10); }""",
                         compiler=compiler)
    [call] = traced(program, "-A", "take@fixed,a")
    assert call.args["fixed"] in (7, None) and call.args["a"] == 11


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("members, value", [
    ("double a, b;", {"a": 1, "b": 2}),
    ("double a; float b;", {"a": 1, "b": 2}),
    ("float a, b, c, d;", {"a": 1, "b": 2, "c": 3, "d": 4}),
    ("long a; double b;", {"a": 1, "b": 2}),
])
def test_floats_that_run_out_of_registers_after_a_float128(compiler, level, members, value):
    program = build_text("split.c", """
        struct s { MEMBERS };
        struct odd { long n[3]; };
        __attribute__((weak))
        void take(__float128 q, __float128 r, _Complex double c, _Complex double d, double e,
                  struct odd odd, struct s s, struct s t, double z, long n) {}
        int main(void) {
            take(5, 6, 7, 8, 9, (struct odd){{10}}, (struct s){VALUE}, (struct s){VALUE}, 11, 12);
        }""".replace("MEMBERS", members).replace("VALUE", str(list(value.values()))[1:-1]),
                         level, compiler=compiler)
    [call] = traced(program, "-A", "take@s,t,z,n")
    true = {"s": value, "t": value, "z": 11, "n": 12}
    # That code loads the padding after a pair of floats, which looks like another convention.
    is_in_doubt = (compiler, level, len(value)) == ("clang", "-O0", 4)
    assert is_right_or_unavailable(call.args, true) if is_in_doubt else call.args == true


@pytest.mark.parametrize("attribute", ["", "packed"])
def test_a_wrapper_that_may_be_packed_and_has_no_later_place(attribute):
    program = build_text("wrapper.c", """
        struct odd { long n[3]; };
        struct inner { int a; __int128 wide; long b; };
        struct __attribute__((ATTRIBUTE)) wrapper { struct inner in; };
        volatile long sink;
        __attribute__((noipa)) void put(long n) { sink = n; }
        __attribute__((weak)) void take(struct odd odd, struct wrapper w, long double last) {
            put(odd.n[0]); put(w.in.wide); put(w.in.wide >> 64); put(w.in.b); put(last);
        }
        int main(void) { take((struct odd){{1}}, (struct wrapper){{2, 3, 4}}, 5); }
        """.replace("ATTRIBUTE", attribute))
    [call] = traced(program, "-A", "take@w,last")
    assert is_right_or_unavailable(call.args["w"], {"in": {"a": 2, "wide": 3, "b": 4}})
    assert call.args["last"] == 5


def test_a_struct_that_may_be_packed_is_found_by_its_later_places():
    program = build_text("later.c", """
        struct odd { long n[3]; };
        struct full { long a, b; __int128 wide[3]; long c, d; };
        volatile long sink;
        __attribute__((noipa)) void put(long n) { sink = n; }
        __attribute__((noipa)) void take(struct odd odd, struct full full, long double last) {
            put(odd.n[0]); put(full.a); put(full.b); put(full.wide[0]); put(full.wide[0] >> 64);
            put(full.wide[1]); put(full.wide[1] >> 64); put(full.c); put(last);
        }
        int main(void) { take((struct odd){{1}}, (struct full){2, 3, {4, 5, 6}, 7, 8}, 9); }""")
    [call] = traced(program, "-A", "take")
    assert call.args["full"] == {"a": 2, "b": 3, "wide": [4, 5, 6], "c": 7, "d": 8}


@pytest.mark.parametrize("compiler, dwarf", [("gcc", 5), ("clang", 5), ("clang", 4)])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_structs_that_clang_passes_unlike_gcc(compiler, dwarf, level):
    program = build_text("unlike.c", """
        #define APART __attribute__((noinline))
        typedef int loose __attribute__((aligned(1)));
        struct counter { _Atomic int hits; int id; };
        struct askew { char tag; loose n; };
        struct pair { int a, b; };
        struct odd { long n[3]; };
        struct wide { _Atomic struct { long a, b; } both; long z; };
        APART struct counter make(int id, int hits) { return (struct counter){hits, id}; }
        APART int use(struct counter c, int x) { return c.id + x; }
        APART int ignore(struct counter c, int x) { return x + 1; }
        APART long wide(struct odd odd, struct wide w, int x) { return odd.n[0] + w.z + x; }
        APART int whole(_Atomic struct pair p, int x) { struct pair q = p; return q.b + x; }
        APART int scalar(_Atomic int n, int x) { return n + x; }
        APART struct askew make_askew(int n) { return (struct askew){'a', n}; }
        APART int use_askew(struct askew s, int x) { return s.n + x; }
        int main(int n, char **v) {
            static struct wide w = {.z = 3};
            _Atomic struct pair p = (struct pair){n, 2};
            return use(make(n + 4, n + 8), n + 6) + whole(p, n + 6) + scalar(n, n + 6) +
                   use_askew(make_askew(n + 1), n + 6) + ignore(make(5, 9), n + 6) +
                   wide((struct odd){{n}}, w, n + 6) != 57;
        }""", level, f"-gdwarf-{dwarf}", compiler=compiler)
    counter, askew = {"hits": 9, "id": 5}, {"tag": ord("a"), "n": 2}
    true = {"make": {"id": 5, "hits": 9, "ret": counter}, "use": {"c": counter, "x": 7, "ret": 12},
            "whole": {"p": {"a": 1, "b": 2}, "x": 7, "ret": 9},
            "scalar": {"n": 1, "x": 7, "ret": 8}, "ignore": {"c": counter, "x": 7, "ret": 8},
            "wide": {"odd": {"n": [1, 0, 0]}, "w": {"both": {"a": 0, "b": 0}, "z": 3}, "x": 7,
                     "ret": 11},
            "make_askew": {"n": 2, "ret": askew}, "use_askew": {"s": askew, "x": 7, "ret": 9}}
    shown = {call.fn: {**call.args, "ret": call.ret}
             for call in traced(program, "-a", "-P", ";".join(true))}
    for name in true:
        assert is_right_or_unavailable(shown[name], true[name]), (name, shown[name])
    certain = true if compiler == "gcc" else ["scalar", *["make", "use"] * (dwarf == 5)]
    assert all(shown[name] == true[name] for name in certain), shown
