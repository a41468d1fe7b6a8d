# A thin layer over CMake.
#
#   make            build $(BUILD)/sonde and libsonde
#   make demo       profile a real program, print the report and write a page; CMD='...' names another
#   make test       run the tests, also under ASan and UBSan, and then the linters
#   make lint       run only the linters
#   make format     reformat the C, the Python and the page
#   make bench      measure sonde beside perf; PERF=path names the perf, BENCH_FLAGS=--help has more
#   make install    install under $(PREFIX)
#   make deb        make a Debian package in $(BUILD)
#   make clean      remove $(BUILD)
#
# All but the first and the last begin by installing the packages that they lack.

BUILD = build
JOBS = $(shell nproc)
PERF = perf
PREFIX ?= /usr/local

# The C compiler, optimising our own library.
DEMO_CMD = cc -O3 -g -shared -fPIC -D_GNU_SOURCE -DSONDE_VERSION='"demo"' -Iinclude -Isrc \
	-o $(BUILD)/demo.so src/base/*.c src/abi/*.c src/kernel/*.c src/perfdata/*.c src/precise/*.c

# CMD is shell text. make would expand its dollar signs in passing it on to other programs.
unexport CMD
MAKEOVERRIDES =
MAKEFLAGS += --no-print-directory

# Each takes a build tree, and CMake options.
configure = cmake -S . -B $(1) -DCMAKE_RULE_MESSAGES=OFF $(2) >/dev/null
build = $(call configure,$(1),$(2)) && MAKEFLAGS=-s cmake --build $(1) --parallel $(JOBS)

.PHONY: all demo test lint format bench install deb clean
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
	$(BUILD)/sonde view -i $(BUILD)/demo.data -o $(BUILD)/demo.html

test:
	@scripts/install-packages build test lint
	@scripts/test $(BUILD)

lint:
	@scripts/install-packages build lint
	@$(call configure,$(BUILD),-DSONDE_TESTS=ON -DSONDE_WERROR=ON)
	@scripts/lint $(BUILD)

format:
	@scripts/install-packages lint
	@scripts/lint --format

bench:
	@scripts/install-packages build bench
	@$(call build,$(BUILD)) --target all bench_programs
	python3 -B -m bench --sonde $(BUILD)/sonde --perf $(PERF) $(BENCH_FLAGS)

# It needs no root under a prefix of one's own, and so goes on without packages that it cannot get.
# Only bash expands the tilde of PREFIX=~/x. An earlier `sudo make install` leaves root's manifest.
install:
	@scripts/install-packages build || true
	@$(call build,$(BUILD))
	@rm -f $(BUILD)/install_manifest.txt
	@cmake --install $(BUILD) --prefix "$(PREFIX:~/%=$(HOME)/%)"

deb:
	@scripts/install-packages build deb
	@$(call build,$(BUILD))
	@packaging/make-deb $(BUILD)

clean:
	rm -rf $(BUILD)
