#include "check.h"
#include "debuginfo/private.h"

TEST(suffixes)
{
    static const struct {
        const char *symbol, *base;
        bool is_clone, is_part, is_fragment;
    } cases[] = {
        {"f", "f", false, false, false},
        {"f.constprop.0.isra.0", "f", true, false, false},
        {"f.part.0", "f", true, true, false},
        {"f.part.0.cold", "f", true, true, true},
        {"f.cold.12", "f", false, false, true},
        {"f.lto_priv.3", "f", false, false, false},
        {"_ZL1fv.__uniq.123.llvm.456", "_ZL1fv", false, false, false},
        {"f.avx2", "f.avx2", false, false, false},
        {"_ZN3a..b3runE", "_ZN3a..b3runE", false, false, false},
        {".part", ".part", false, false, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct suffix suffix = symbol_suffix(cases[i].symbol);
        CHECK_EQ(suffix.at, strlen(cases[i].base));
        CHECK_EQ(suffix.is_clone, cases[i].is_clone);
        CHECK_EQ(suffix.is_part, cases[i].is_part);
        CHECK_EQ(suffix.is_fragment, cases[i].is_fragment);
    }
}

TEST(every_style_of_a_name_finds_its_symbol)
{
    static const char *const cases[][2] = {
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZNSaIcEC1Ev", "std::allocator::allocator"},
        {"_ZN1AD2Ev", "A::~A"},
        {"_ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc", "std::operator<<"},
        {"_ZN1AIiEptEv", "A::operator->"},
        {"_ZN1AltERKS_", "A::operator<"},
        {"_ZN1AcviEv", "A::operator int"},
        {"_Z4nameB5cxx11v", "name"},
        {"_Z5twiceIiET_S0_", "twice"},
        {"_ZN12_GLOBAL__N_14workEv", "(anonymous namespace)::work"},
        {"_ZThn8_N1B1fEv", "non-virtual thunk to B::f()"},
        {"_ZN4demo3run17h0123456789abcdefE", "demo::run"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place"},
        {"_ZN30_$LT$a..B$u20$as$u20$c..Dd$GT$3fmt17h0123456789abcdefE", "<a::B as c::Dd>::fmt"},
        {"_RINvCs1_4demo3runlE", "demo::run"},
    };
    struct image image = {0};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct function function = {&image, .names[NAME_RAW] = cases[i][0]};
        CHECK_STR(function_name(&function, NAME_SIMPLE), cases[i][1]);
        for (enum name_style style = 0; style < NAME_STYLES; style++) {
            struct name_query query = name_query(function_name(&function, style));
            if (!name_query_matches(&query, &function))
                FAIL("'%s' does not find %s", query.name, cases[i][0]);
        }
        struct name_query other = name_query("demo");
        CHECK(!name_query_matches(&other, &function));
    }
    arena_free(&image.arena);
}
