# `make` builds build/sidebox. The other targets are listed in docs/architecture.md.
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
RUNNER_CC ?= musl-gcc
RUNNER_CFLAGS ?= -O2 -ffunction-sections -fdata-sections
PYTHON ?= /usr/bin/python3

VERSION := $(shell sed -n 's/.*SIDEBOX_VERSION "\(.*\)"/\1/p' base/version.h)
LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wno-unused-parameter \
	-Wno-missing-field-initializers $(WERROR)
LDLIBS = -lev -lcurl -ljson-c -lmicrohttpd -lgnutls -lunistring -lsqlite3 -lgit2 -lyaml -lpcre2-8 -pthread

FOLDERS = common base net docker reconcile controller gateway cli
RUNNER_FOLDERS = common runner
SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
RUNNER_SOURCES := $(sort $(shell find $(RUNNER_FOLDERS) -name '*.c'))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/reconcile/plan/embedded.o $(BUILD)/gateway/http/assets.o
RUNNER_OBJECTS = $(RUNNER_SOURCES:%.c=$(BUILD)/static/%.o)
# Every kind of build shares the console, whose files are made together with this one.
CONSOLE = build/console/index.html.gz

MAKEFLAGS += --no-print-directory
JOBS = $(shell nproc)
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all demo clean

all: $(BUILD)/sidebox

$(BUILD)/sidebox: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Static and on musl, so that it runs in any image.
$(BUILD)/sidebox-runner: $(RUNNER_OBJECTS)
	$(RUNNER_CC) $(RUNNER_CFLAGS) -static -s -Wl,--gc-sections -o $@ $^

$(BUILD)/static/%.o: %.c
	@mkdir -p $(@D)
	$(RUNNER_CC) $(LANGUAGE) $(RUNNER_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/reconcile/plan/embedded.o: $(BUILD)/sidebox-runner $(wildcard toolbox/*Dockerfile)
$(BUILD)/gateway/http/assets.o: $(CONSOLE)
$(BUILD)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) -DRUNNER_PATH=$(BUILD)/sidebox-runner -c -o $@ $<

console/node_modules/.package-lock.json: console/package-lock.json
	cd console && npm ci --ignore-scripts --no-audit --no-fund --loglevel error $(NPM_FLAGS)
	@touch $@

$(CONSOLE): console/node_modules/.package-lock.json console/build.mjs $(shell find console/src -type f)
	cd console && node build.mjs ../$(@D)

demo:
	@scripts/need build demo
	@$(MAKE) -s -j$(JOBS)
	@scripts/demo $(if $(STAY),stay)

clean:
	rm -rf $(BUILD)

# An image's build has neither of these folders.
-include packaging/rules.mk tests/rules.mk $(OBJECTS:.o=.d) $(RUNNER_OBJECTS:.o=.d)
