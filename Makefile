VERSION := $(shell sed -n 's/^\#define PARTDIR_VERSION "\(.*\)"/\1/p' router/include/partdir.h)
SONAME  := libpartdir.so.0
BUILD   ?= build
PREFIX  ?= /usr/local
LIBDIR  ?= $(PREFIX)/lib
CFLAGS  ?= -O2 -g
OBJCOPY ?= objcopy
JOBS    := $(shell nproc)

ROUTER_PKGS := jansson libcurl libxxhash liburcu-bp libmd
DAEMON_PKGS := glib-2.0 libmicrohttpd libzstd libpq

# Expanded on use, so that a target can install the packages first.
pkg_cflags  = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1)))
ROUTER_LIBS = $(shell pkg-config --libs $(ROUTER_PKGS)) -pthread
DAEMON_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(DAEMON_PKGS)) -lzookeeper_st -lrocksdb -lcsv -lm $(ROUTER_LIBS)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla \
            -Wno-missing-field-initializers $(WERROR)
# _LGPL_SOURCE inlines liburcu's read lock; initial-exec keeps its thread variable one load away.
LANGUAGE  = -std=gnu11 -D_GNU_SOURCE -D_LGPL_SOURCE -I. -Irouter/include \
            $(call pkg_cflags,$(ROUTER_PKGS) $(DAEMON_PKGS))
CODEGEN  := -pthread -fPIC -fvisibility=hidden -ftls-model=initial-exec -fno-plt -fstack-protector-strong
ifdef SANITIZE
# liburcu's own reader records are not aligned as it declares them.
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize=alignment -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

sources = $(sort $(shell find $(1) -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
ROUTER  := $(call objects,$(filter-out router/examples/%,$(call sources,router)))
# One archive for the programs and the tests: each takes only the objects it uses.
CORE    := $(ROUTER) $(call objects,$(filter-out %/main.c,$(call sources,common directory agent)))
SUPPORT := $(call objects,$(call sources,tests/support))
UNIT    := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
SIM     := $(BUILD)/tests/sim/test_promises
CLUSTER := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/cluster/*.c))
CHAOS   := $(BUILD)/tests/chaos/chaos
PROGRAMS := $(addprefix $(BUILD)/bin/,partdir partdir-directory partdir-agent)
EXAMPLES := $(patsubst router/%.c,$(BUILD)/%,$(wildcard router/examples/*.c))
LIBRARY  := $(addprefix $(BUILD)/lib/,libpartdir.so libpartdir.a)

.PHONY: all tests test demo lint tidy format install clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(LIBRARY) $(EXAMPLES) $(BUILD)/lib/pkgconfig/partdir.pc

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(LANGUAGE) $(CODEGEN) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# The assembler includes these, unseen by -MMD.
$(BUILD)/obj/agent/store/postgres/install.o: agent/store/postgres/schema.sql
$(BUILD)/obj/agent/store/postgres/catalog.o: agent/store/postgres/catalog.sql

$(BUILD)/obj/core.a: $(CORE)
	@rm -f $@ && $(AR) qcs $@ $^

link = @mkdir -p $(@D) && echo "LD $@" && $(CC) $(CFLAGS) $(LDFLAGS) -o $@

$(BUILD)/bin/partdir: $(BUILD)/obj/directory/cli/main.o $(BUILD)/obj/core.a
	$(link) $^ $(DAEMON_LIBS)

$(BUILD)/bin/partdir-%: $(BUILD)/obj/%/main.o $(BUILD)/obj/core.a
	$(link) $^ $(DAEMON_LIBS)

# nodelete: the fork handlers and liburcu's thread destructors must outlive a dlclose().
$(BUILD)/lib/libpartdir.so: $(ROUTER)
	$(link).$(VERSION) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete,--as-needed $^ $(ROUTER_LIBS)
	@ln -sf libpartdir.so.$(VERSION) $(@D)/$(SONAME) && ln -sf $(SONAME) $@

# One object with local internals, so that they cannot clash with an application's names.
$(BUILD)/lib/libpartdir.a: $(ROUTER)
	@mkdir -p $(@D)
	@$(LD) -r $^ -o $(BUILD)/obj/partdir.o && $(OBJCOPY) --localize-hidden $(BUILD)/obj/partdir.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/partdir.o

pkgconfig = sed -e 's|@INCLUDEDIR@|$(1)|;s|@LIBDIR@|$(2)|;s|@VERSION@|$(VERSION)|;s|@REQUIRES@|$(ROUTER_PKGS)|' \
            router/partdir.pc.in

$(BUILD)/lib/pkgconfig/partdir.pc: router/partdir.pc.in router/include/partdir.h
	@mkdir -p $(@D) && $(call pkgconfig,$(CURDIR)/router/include,$(abspath $(BUILD))/lib) > $@

$(BUILD)/examples/orders: EXAMPLE_LIBS = $(shell pkg-config --libs libpq)
$(BUILD)/examples/%: $(BUILD)/obj/router/examples/%.o $(BUILD)/lib/libpartdir.so
	$(link) $< -L$(BUILD)/lib -lpartdir $(EXAMPLE_LIBS) -Wl,-rpath,'$$ORIGIN/../lib'

$(BUILD)/obj/support.a: $(SUPPORT)
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/test_out_of_memory: WRAP := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
$(UNIT) $(CLUSTER): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/support.a $(BUILD)/obj/core.a
	$(link) $^ $(WRAP) -lcmocka $(DAEMON_LIBS)

# Its own disk comes before core.a, and so takes the place of RocksDB.
$(SIM): $(call objects,$(call sources,tests/sim)) $(BUILD)/obj/support.a $(BUILD)/obj/core.a
	$(link) $^ -Wl,--wrap=log_line,--defsym=__wrap_log_line=log_traced -lcmocka $(DAEMON_LIBS)

tests: all $(UNIT) $(SIM) $(CLUSTER) $(CHAOS)

test:
	@deploy/install-packages build run test
	@$(MAKE) --no-print-directory -j$(JOBS) tests
	@tests/run $(UNIT) $(SIM) $(CLUSTER) $(CHAOS)

demo:
	@deploy/install-packages build run demo
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@deploy/demo $(BUILD)

CODE    := $(sort $(shell find router common directory agent tests -name '*.[ch]'))
SCRIPTS  = $(shell grep -rlE '^\#!.*(ba)?sh$$' .ci deploy tests)

lint:
	@deploy/install-packages build test lint
	clang-format --dry-run --Werror $(CODE)
	shellcheck $(SCRIPTS)
	tests/check-includes
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(BUILD)/lint WERROR=-Werror all tidy
	@# The linker takes the first of two equal names in an archive, without a word.
	! nm -g --defined-only $(BUILD)/lint/obj/core.a | awk 'NF == 3 { print $$3 }' | sort | uniq -d | grep .

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(CODE)))

$(BUILD)/tidy/%.ok: %.c $(filter %.h,$(CODE)) .clang-tidy
	@echo "TIDY $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) > $@ 2>&1 || { cat $@; exit 1; }

format:
	clang-format -i $(CODE)

install: all
	install -d $(addprefix $(DESTDIR),$(PREFIX)/bin $(PREFIX)/include $(LIBDIR)/pkgconfig)
	install $(PROGRAMS) $(DESTDIR)$(PREFIX)/bin
	install -m 644 router/include/partdir.h $(DESTDIR)$(PREFIX)/include
	install -D -t $(DESTDIR)$(PREFIX)/share/partdir/hooks deploy/hooks/redis
	cp -P $(BUILD)/lib/libpartdir.* $(DESTDIR)$(LIBDIR)
	$(call pkgconfig,$(PREFIX)/include,$(LIBDIR)) > $(DESTDIR)$(LIBDIR)/pkgconfig/partdir.pc

clean:
	rm -rf $(BUILD)

-include tests/bench/bench.mk tests/chaos/chaos.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
