# Short cuts around CMake, which does the building.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
INPUTS ?=
FUZZ_FLAGS ?=
PYTHON ?= python3
# Only the command line sets this, because some environments use the name for their own folder.
PREFIX =
DEMO = examples/transformer.json.gz
ENVIRONMENT = $(BUILD)/environment
PIP = $(ENVIRONMENT)/bin/pip --quiet --disable-pip-version-check

THREADED = library/test_determinism library/test_library read/test_scanner read/test_database read/test_nsys_rep \
	commands/test_features record/test_record_gpu record/test_record_launcher record/test_record_ranges
FOR_TESTS = -DGPUTALLY_TESTS=ON -DGPUTALLY_PYTHON=ON -DPython_EXECUTABLE="$$(scripts/python)"
# Undefined behaviour traps, and AddressSanitizer prints where. Descriptions of it would add 10 MB of
# data to a program that the tests start thousands of times.
SANITIZED = -DGPUTALLY_TESTS=ON -DCMAKE_BUILD_TYPE=Debug -DGPUTALLY_SANITIZE=address,undefined \
	-DCMAKE_C_FLAGS=-fsanitize-undefined-trap-on-error

build_in = cmake -S . -B $(1) $(CMAKE_FLAGS) $(2) --log-level=WARNING >/dev/null && \
	cmake --build $(1) --parallel $(JOBS) -- --no-print-directory -s

# A root is made anew each time, and kept only if its check fails.
in_debian_root = scripts/setup root && rm -rf $(BUILD)/root && \
	scripts/debian-root $(BUILD)/root $(1) && rm -rf $(BUILD)/root

.PHONY: all setup demo test test-all test-threads test-installs test-arm test-python test-dist test-gpu \
	test-extensions gpu-bundle fuzz lint format bench bench-scale install dist deb clean

all:
	@$(call build_in,$(BUILD))

setup:
	@scripts/setup build python

demo:
	@scripts/setup build
	@$(MAKE) --no-print-directory all
	@printf '\nThe example is a trace of a small transformer on an H100.\n\n$$ gputally $(DEMO)\n'
	@$(BUILD)/gputally $(DEMO)

test:
	@scripts/setup build test
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@$(call build_in,$(BUILD)/sanitized,$(SANITIZED))
	@scripts/pytest tests --ignore=tests/full --ignore=tests/gpu --build=$(BUILD) --build=$(BUILD)/sanitized $(PYTEST_FLAGS)

test-all: test
	@scripts/setup full
	@scripts/test-environment $(ENVIRONMENT)
	@rm -rf $(ENVIRONMENT)/wheels
	@$(PIP) wheel --no-deps --wheel-dir $(ENVIRONMENT)/wheels \
		--config-settings=build-dir=$(ENVIRONMENT)/wheel-build .
	@$(PIP) install --force-reinstall --no-deps $(ENVIRONMENT)/wheels/*.whl
	@TEST_PYTHON=$(ENVIRONMENT)/bin/python scripts/pytest tests/full --build=$(BUILD) \
		--installed $(PYTEST_FLAGS)

test-threads:
	@scripts/setup build test
	@$(call build_in,$(BUILD)/threads,-DGPUTALLY_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
		-DGPUTALLY_SANITIZE=thread)
	@scripts/pytest $(patsubst %,tests/%.py,$(THREADED)) --build=$(BUILD)/threads $(PYTEST_FLAGS)

# Python itself never frees everything, so leaks are not looked for.
test-extensions:
	@scripts/setup build test
	@$(call build_in,$(BUILD)/asan,$(FOR_TESTS) -DCMAKE_BUILD_TYPE=Debug -DGPUTALLY_SANITIZE=address)
	@LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0 \
		PYTHONMALLOC=malloc scripts/pytest tests/python --build=$(BUILD)/asan $(PYTEST_FLAGS)

test-installs:
	@$(call in_debian_root,tests/installs/readme)

test-arm:
	@$(call in_debian_root,tests/installs/arm)

test-python:
	@scripts/setup build test python
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@scripts/test-python $(PYTHON) $(BUILD)

test-dist: dist
	@scripts/setup build test bundle
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@tests/installs/dist $(BUILD)

gpu-bundle:
	@scripts/setup build bundle
	@$(MAKE) --no-print-directory all
	@scripts/gpu-bundle $(BUILD)

# With BUNDLE=FOLDER, runs one that was made elsewhere.
test-gpu: $(if $(BUNDLE),,gpu-bundle)
	@$(or $(BUNDLE),$(BUILD)/gpu-bundle)/run

# Five minutes for each target; FUZZ_FLAGS="--seconds 60 trace" chooses otherwise.
fuzz:
	@scripts/setup build test fuzz
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@cmake -S . -B $(BUILD)/fuzz --log-level=WARNING -DGPUTALLY_TESTS=ON -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=Debug -DGPUTALLY_SANITIZE=fuzzer-no-link,address,undefined >/dev/null
	@cmake --build $(BUILD)/fuzz --target fuzz --parallel $(JOBS) -- --no-print-directory -s
	@"$$(scripts/python)" tests/fuzz/run.py --build $(BUILD) $(FUZZ_FLAGS)

lint:
	@scripts/setup build lint
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@scripts/lint $(BUILD)

format:
	@scripts/setup lint
	@scripts/lint $(BUILD) --fix

bench:
	@scripts/setup build test bench
	@$(call build_in,$(BUILD),$(FOR_TESTS))
	@python3 bench/run.py --build $(BUILD) $(INPUTS)
	@echo
	@"$$(scripts/python)" bench/recording.py --build $(BUILD) $(INPUTS)

bench-scale:
	@scripts/setup build bench
	@$(MAKE) --no-print-directory all
	@python3 bench/scale.py --build $(BUILD) $(INPUTS)

# Until its cache is renewed, the loader does not find libraries in /usr/local/lib.
install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

dist:
	@scripts/dist $(BUILD)

deb:
	@scripts/setup build deb
	@$(MAKE) --no-print-directory all
	@cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD)
