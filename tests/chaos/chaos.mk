# make chaos [FAULTS=200] [SEED=n]; see docs/testing.md.
FAULTS ?= 200

.PHONY: chaos

$(CHAOS): $(call objects,$(wildcard tests/chaos/*.c)) $(BUILD)/obj/support.a $(BUILD)/obj/core.a | $(dir $(CHAOS))syncs.so
	$(link) $^ -lcmocka $(DAEMON_LIBS)

# Without CFLAGS, since Java loads it too, and cannot load a sanitizer.
$(dir $(CHAOS))syncs.so: tests/chaos/shim/syncs.c tests/chaos/shim/syncs.h
	@mkdir -p $(@D) && echo "LD $@" && $(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -shared $< -o $@

chaos:
	@deploy/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) all $(CHAOS)
	@$(CHAOS) --faults $(FAULTS) $(if $(SEED),--seed $(SEED))
