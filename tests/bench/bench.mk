# make bench [ROWS=1,4] [QUICK=1]; see docs/benchmarks.md.
BENCH         := $(BUILD)/tests/bench
BENCH_OBJECTS := $(call objects,tests/bench/main.c $(call sources,$(addprefix tests/bench/,harness peers rows)))
BENCH_LIBRARY := -L$(BUILD)/lib -lpartdir -Wl,-rpath,'$$ORIGIN/../../lib'

.PHONY: bench bench-programs

# The shared library comes before core.a, which holds the same functions.
$(BENCH)/bench: $(BENCH_OBJECTS) $(BUILD)/obj/support.a $(BUILD)/obj/core.a $(BUILD)/lib/libpartdir.so
	$(link) $(BENCH_OBJECTS) $(BENCH_LIBRARY) $(filter %.a,$^) -lmemcached -lrdkafka $(DAEMON_LIBS)

$(BENCH)/application: $(BUILD)/obj/tests/bench/programs/application.o $(BUILD)/lib/libpartdir.so
	$(link) $< $(BENCH_LIBRARY)

$(BENCH)/bare-http: $(BUILD)/obj/tests/bench/programs/bare_http.o
	$(link) $< $(DAEMON_LIBS)

bench-programs: all $(addprefix $(BENCH)/,bench application bare-http)

# Debian keeps nginx in sbin, which is not on an ordinary user's PATH.
bench: export PATH := $(PATH):/usr/sbin:$(abspath $(BUILD))/peers/bin
# The data goes under the build folder because /tmp may be in memory, where fsync is free.
bench:
	@deploy/install-packages build run bench
	@tests/bench/install-peers $(abspath $(BUILD))/peers
	@$(MAKE) --no-print-directory -j$(JOBS) bench-programs
	@rm -rf $(BENCH)/data && mkdir $(BENCH)/data
	@TMPDIR=$(abspath $(BENCH))/data $(BENCH)/bench $(if $(ROWS),--rows $(ROWS)) $(if $(QUICK),--quick)
