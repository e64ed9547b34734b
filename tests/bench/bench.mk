# make bench [ROWS=1,4] [QUICK=1] and make soak [MINUTES=10]; see docs/benchmarks.md.
BENCH         := $(BUILD)/tests/bench
HARNESS       := $(call objects,$(call sources,tests/bench/harness))
BENCH_OBJECTS := $(HARNESS) $(call objects,tests/bench/main.c $(call sources,tests/bench/peers tests/bench/rows))
BENCH_LIBRARY := -L$(BUILD)/lib -lpartdir -Wl,-rpath,'$$ORIGIN/../../lib'
MINUTES       ?= 10
# The data goes under the build folder because /tmp may be in memory, where fsync is free.
on_disk        = rm -rf $(BENCH)/$(1) && mkdir $(BENCH)/$(1) && TMPDIR=$(abspath $(BENCH))/$(1)

.PHONY: bench bench-programs soak

# The shared library comes before core.a, which holds the same functions.
$(BENCH)/bench: $(BENCH_OBJECTS) $(BUILD)/obj/support.a $(BUILD)/obj/core.a $(BUILD)/lib/libpartdir.so
	$(link) $(BENCH_OBJECTS) $(BENCH_LIBRARY) $(filter %.a,$^) -lcmocka -lmemcached -lrdkafka $(DAEMON_LIBS)

# An archive, so that the soak takes none of the parts that need a peer.
$(BUILD)/obj/harness.a: $(HARNESS)
	@rm -f $@ && $(AR) qcs $@ $^

$(BENCH)/soak: $(addprefix $(BUILD)/obj/,tests/bench/soak.o harness.a support.a core.a) $(BUILD)/lib/libpartdir.so
	$(link) $< $(BENCH_LIBRARY) $(filter %.a,$^) $(DAEMON_LIBS)

$(BENCH)/application: $(BUILD)/obj/tests/bench/programs/application.o $(BUILD)/lib/libpartdir.so
	$(link) $< $(BENCH_LIBRARY)

$(BENCH)/bare-http: $(BUILD)/obj/tests/bench/programs/bare_http.o
	$(link) $< $(DAEMON_LIBS)

bench-programs: all $(addprefix $(BENCH)/,bench application bare-http)

# Debian keeps nginx in sbin, which is not on an ordinary user's PATH.
bench: export PATH := $(PATH):/usr/sbin:$(abspath $(BUILD))/peers/bin
bench:
	@deploy/install-packages build run bench
	@tests/bench/install-peers $(abspath $(BUILD))/peers
	@$(MAKE) --no-print-directory -j$(JOBS) bench-programs
	@$(call on_disk,data) $(BENCH)/bench $(if $(ROWS),--rows $(ROWS)) $(if $(QUICK),--quick)

soak:
	@deploy/install-packages build run
	@$(MAKE) --no-print-directory -j$(JOBS) all $(BENCH)/soak
	@$(call on_disk,soak-data) $(BENCH)/soak $(MINUTES)
