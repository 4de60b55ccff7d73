/* Numbers with units. Each function takes the whole text and refuses what overflows. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/** "1.5ms", in nanoseconds. The units are ns, us, ms, s, m and h; only 0 needs none. */
MUST_USE struct error *quantity_time(const char *text, uint64_t *out);

/** "16M", in bytes. K, M, G and T are powers of 1024, in either case, with or without B or iB. */
MUST_USE struct error *quantity_size(const char *text, uint64_t *out);

/** A decimal whole number. */
MUST_USE struct error *quantity_count(const char *text, uint64_t *out);

/** "2.5" or "2.5%", in parts per million. */
MUST_USE struct error *quantity_percent(const char *text, uint64_t *out);
