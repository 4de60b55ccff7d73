# Every C file in tests/unit, tests/tools and tests/fuzz is a program, so none is listed here.
PYTHON = /usr/bin/python3
TEST_ENV = PTRACER=$(abs_builddir)/ptracer PYTHONDONTWRITEBYTECODE=1
PYTEST = $(TEST_ENV) $(PYTHON) -m pytest -q
# One worker more than there are cores, since many tests wait.
PYTEST_FLAGS = -n $$(($$(nproc) + 1))
FUZZ_SECONDS = 30
SUITE_REPEATS = 20

UNITS = $(patsubst $(srcdir)/tests/%.c,%,$(wildcard $(srcdir)/tests/unit/*.c $(srcdir)/tests/tools/*.c))
LINK_TEST = $(AM_V_CCLD)$(MKDIR_P) $(@D) && $(COMPILE) $(LDFLAGS) -o $@ $< $(LDADD)

unit/%: tests/unit/%.c $(wildcard $(srcdir)/tests/unit/*.h) libptracer.a
	$(LINK_TEST)

tools/%: tests/tools/%.c libptracer.a
	$(LINK_TEST)

fuzzers/%: tests/fuzz/%.c $(wildcard $(srcdir)/tests/fuzz/*.h) libptracer.a
	$(LINK_TEST) -fsanitize=fuzzer

units: $(UNITS)

check-local: all-am units
	$(PYTEST) $(PYTEST_FLAGS) $(srcdir)/tests

stress: all-am units
	$(PYTEST) --full $(STRESS_FLAGS) $(srcdir)/tests/stress
	$(srcdir)/tests/stress/repeat $(SUITE_REPEATS) env $(PYTEST) $(PYTEST_FLAGS) $(srcdir)/tests

releasecheck: all-am
	$(PYTEST) $(RELEASE_FLAGS) $(srcdir)/tests/release

bench: all-am tools/restore
	$(TEST_ENV) PYTHONPATH=$(abs_srcdir)/tests $(PYTHON) -m bench $(TOPICS)

fuzz:
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(FUZZERS)

coverage:
	$(srcdir)/tests/coverage $(PYTEST_FLAGS)

clean-local: clean-tests
clean-tests:
	rm -rf unit tools fuzzers fuzzing coverage

.PHONY: units stress releasecheck bench fuzz coverage clean-tests

EXTRA_DIST += $(filter-out %/node_modules %/__pycache__, \
	$(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/tests/*)))
