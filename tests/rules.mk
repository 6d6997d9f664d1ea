# The tests, the linters, the fuzzers and the benchmark.
.PHONY: test quick lint lint-console tidy sanitized test-programs soak fuzz fuzzers bench

SANITIZERS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# ASan cannot be linked statically, so the runner has UBSan here, and ASan in its fuzzer.
SANITIZED = CC=clang WERROR=-Werror LDFLAGS= \
	RUNNER_CFLAGS='-O1 -fsanitize=undefined -fsanitize-undefined-trap-on-error'
TEST_SOURCES = $(wildcard tests/*/*.c)
C_FILES = $(sort $(SOURCES) $(RUNNER_SOURCES) $(TEST_SOURCES))
HEADERS := $(shell find $(FOLDERS) runner tests -name '*.h')
SHELL_SCRIPTS = .ci/run scripts/* packaging/make-deb toolbox/check tests/run tests/tidy tests/fuzz/run
BROWSER_SCRIPT = tests/integration/harness/browser.mjs
NPM_BIN = console/node_modules/.bin
LIBRARY = $(BUILD)/libsidebox.a
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 600
UNDO_SOURCES = $(wildcard runner/journal/*.c runner/undo/*.c)
# clang-tidy's analyzer takes longer than all other linting together, so only `make soak` has it.
TIDY_FLAGS ?= '--checks=-clang-analyzer-*'

test:
	@tests/run

# What needs no Engine, and the tools on one Engine.
QUICK_TESTS = $(patsubst %,tests/integration/test_%.py,runner programs files cp keys jobs)
quick:
	@scripts/need build demo engine test
	@$(MAKE) -s -j$(JOBS) sanitized
	tests/check-includes
	$(BUILD)/sanitized/tests/unit-tests >$(BUILD)/unit.log 2>&1 || { grep -v 'RUN\|  OK' $(BUILD)/unit.log; exit 1; }
	$(PYTHON) -m pytest -q -n 4 -m 'not soak and not slow' $(QUICK_TESTS)

lint: tidy lint-console $(BUILD)/sidebox
	clang-format --dry-run -Werror $(C_FILES) $(HEADERS) tests/integration/mcp/client.mjs
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m black -q --check --diff -l 110 tests tests/check-includes
	$(PYTHON) -m flake8 . tests/check-includes
	$(PYTHON) -m mypy --cache-dir $(BUILD)/mypy tests/bench
	tests/check-includes
	for page in $(GENERATED_PAGES); do $(BUILD)/sidebox reference $$page | diff -u docs/$$page.md - || \
		{ echo 'Run `make docs`.'; exit 1; }; done

lint-console: $(CONSOLE)
	$(NPM_BIN)/tsc --project console
	$(NPM_BIN)/prettier --log-level warn --config console/package.json --check console $(BROWSER_SCRIPT)
	$(NPM_BIN)/eslint --config console/eslint.config.mjs console $(BROWSER_SCRIPT)

tidy: $(C_FILES:%=$(BUILD)/tidy/%.ok)

# With -Werror, this is also clang's verdict on the runner.
$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -MM -MP -MT $@ -MF $@.d $<
	tests/tidy $@.d $(TIDY_FLAGS) $< -- $(LANGUAGE) -Werror
	@touch $@

sanitized: $(CONSOLE)
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZERS)' $(SANITIZED) all test-programs

test-programs: $(BUILD)/tests/unit-tests $(BUILD)/tests/simulate $(BUILD)/tests/undo $(FUZZERS)

$(LIBRARY): $(filter-out %/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/tests/unit-tests: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c) runner/jobs/oom.c \
		runner/jobs/output.c) $(LIBRARY)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

# Its own Engine and clock come first, so the library's are never linked. The wrapped functions are
# where it plants bugs.
$(BUILD)/tests/simulate: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/simulation/*.c)) $(LIBRARY)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS) \
		-Wl,--wrap=decide,--wrap=queue_add,--wrap=step_kill,--wrap=payload_write

$(BUILD)/tests/undo: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/property/*.c) $(UNDO_SOURCES)) $(LIBRARY)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

$(BUILD)/tests/fuzz/runner_requests: $(patsubst %,$(BUILD)/runner/%.o,app/app core/handover core/links core/loop core/mountinfo core/procfs core/reply core/spool_news requests watch tasks/origins \
		jobs/jobs jobs/oom jobs/output jobs/stdio jobs/waits)
$(BUILD)/tests/fuzz/vm_relay: $(patsubst %,$(BUILD)/%.o,runner/vm/relay runner/vm/host/route runner/core/loop runner/core/reply)
$(BUILD)/tests/fuzz/files: $(patsubst %,$(BUILD)/runner/%.o,app/app app/confine core/loop core/mountinfo core/procfs \
		tasks/file_read tasks/file_write tasks/whole_file)
$(BUILD)/tests/fuzz/files $(BUILD)/tests/fuzz/runner_requests: $(UNDO_SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/tests/fuzz/files: LDLIBS += -Wl,--wrap=lock_sandbox
$(FUZZERS): %: %.o $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(LIBRARY) $(LDLIBS)

fuzzers: $(FUZZERS)

fuzz:
	@scripts/need build test
	$(MAKE) -s -j$(JOBS) BUILD=$(BUILD)/fuzz CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' \
		$(SANITIZED) fuzzers
	tests/fuzz/run $(BUILD)/fuzz/tests/fuzz $(FUZZ_SECONDS)

soak:
	@scripts/need build demo engine test
	$(MAKE) -s -j$(JOBS) all sanitized $(BUILD)/tests/simulate
	$(MAKE) -s -j$(JOBS) BUILD=$(BUILD)/analyzed TIDY_FLAGS= tidy
	$(PYTHON) -m pytest -m soak -v

$(BUILD)/tests/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY)
	$(CC) $(CFLAGS) -o $@ $^ $(LDLIBS)

bench:
	@scripts/need build demo engine test
	@$(MAKE) -s -j$(JOBS) all $(BUILD)/tests/bench/load
	@PYTHONPATH=tests/integration $(PYTHON) tests/bench/bench.py $(ROWS)

-include $(patsubst %.c,$(BUILD)/%.d,$(TEST_SOURCES) $(RUNNER_SOURCES)) $(C_FILES:%=$(BUILD)/tidy/%.ok.d)
