# A thin layer over CMake.
#
#   make            build $(BUILD)/sonde and libsonde
#   make demo       profile a real program and print the report; CMD='...' names another
#   make test       run the tests, also under ASan and UBSan, and then the linters
#   make lint       run only the linters
#   make format     reformat the C and the Python
#   make bench      measure sonde beside perf; PERF=path names the perf, BENCH_FLAGS=--help has more
#   make clean      remove $(BUILD)
#
# demo, test, lint, format and bench first install the packages that they lack.

BUILD = build
JOBS = $(shell nproc)
PERF = perf

# The C compiler, optimising our own library.
DEMO_CMD = cc -O3 -g -shared -fPIC -D_GNU_SOURCE -DSONDE_VERSION='"demo"' -Iinclude -Isrc \
	-o $(BUILD)/demo.so src/base/*.c src/abi/*.c src/kernel/*.c src/perfdata/*.c

# CMD is shell text. make would expand its dollar signs in passing it on to other programs.
unexport CMD
MAKEOVERRIDES =
MAKEFLAGS += --no-print-directory

TEST_OPTIONS = -DSONDE_TESTS=ON -DSONDE_WERROR=ON

# Each takes a build tree; the first two also take CMake options.
configure = cmake -S . -B $(1) -DCMAKE_RULE_MESSAGES=OFF $(2) >/dev/null
build = $(call configure,$(1),$(2)) && MAKEFLAGS=-s cmake --build $(1) --parallel $(JOBS)
run_tests = cd $(1) && ctest --output-on-failure --no-tests=error --parallel $(JOBS)

.PHONY: all demo test lint format bench clean
.NOTPARALLEL:

all:
	@$(call build,$(BUILD))

# A command that fails still leaves a profile worth showing.
demo: export SONDE_DEMO := $(or $(value CMD),$(DEMO_CMD))
demo:
	@scripts/install-packages build
	@$(call build,$(BUILD))
	@rm -f $(BUILD)/demo.data
	-$(BUILD)/sonde record -o $(BUILD)/demo.data -- sh -c "$$SONDE_DEMO"
	$(BUILD)/sonde report -i $(BUILD)/demo.data

test: SANITIZERS = address,undefined
test:
	@scripts/install-packages build test lint
	@$(call build,$(BUILD),$(TEST_OPTIONS))
	$(call run_tests,$(BUILD))
	@$(call build,$(BUILD)/sanitize,$(TEST_OPTIONS) -DSONDE_SANITIZE=$(SANITIZERS))
	$(call run_tests,$(BUILD)/sanitize)
	scripts/lint $(BUILD)

lint:
	@scripts/install-packages build lint
	@$(call configure,$(BUILD),$(TEST_OPTIONS))
	@scripts/lint $(BUILD)

format:
	@scripts/install-packages lint
	@scripts/lint --format

bench:
	@scripts/install-packages build bench
	@$(call build,$(BUILD)) --target all bench_programs
	python3 -B -m bench --sonde $(BUILD)/sonde --perf $(PERF) $(BENCH_FLAGS)

clean:
	rm -rf $(BUILD)
