# The core's tests, on plain pthreads. Needs a linker with --wrap, and SPIN for `model`.
#
#   make -C tests/core -j2              everything that runs on this machine's own toolchain
#   make -C tests/core aarch64 musl     under qemu-user, and against musl
#   make -C tests/core tsan ONLY=stall  one variant, and only the tests with "stall" in their names
#
# From the environment: SEED and ROUNDS steer the stress test, and PATIENCE is the number of seconds
# after which a test counts as hung. REPORT=1 prints the simulated controller's results.

ROOT := ../..
CORE := $(ROOT)/csrc/core
BUILD := $(ROOT)/build/core

CFLAGS := -std=c11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Werror -pthread -I$(ROOT)/csrc
WRAPPED := malloc calloc aligned_alloc realloc free pthread_create tp_controller_update
# Relative to the root, so that files of one name in different folders get different objects.
SOURCES := $(sort $(shell cd $(ROOT) && find csrc/core tests/core -name '*.c'))
HEADERS := $(shell find $(CORE) . -name '*.h')

VARIANTS := plain tsan asan portable portable-tsan
tsan_FLAGS := -O1 -fsanitize=thread
asan_FLAGS := -O1 -fsanitize=address,undefined,float-divide-by-zero,float-cast-overflow \
	-fno-sanitize-recover=all -fno-omit-frame-pointer
portable_FLAGS := -DTP_PORTABLE_PARKING
portable-tsan_FLAGS := $(portable_FLAGS) $(tsan_FLAGS)

# These need Debian's gcc-aarch64-linux-gnu and qemu-user, and its musl-tools.
PLATFORMS := aarch64 musl
aarch64_CC := aarch64-linux-gnu-gcc
aarch64_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
musl_CC := musl-gcc

# Older sanitizers crash under the address randomization of newer kernels. Where turning that off
# is not allowed, as in some containers, they run with it.
FIXED_ADDRESSES := $(shell setarch -R true 2>/dev/null && echo setarch -R)
export TSAN_OPTIONS := halt_on_error=1 atexit_sleep_ms=0

.PHONY: all model clean $(VARIANTS) $(PLATFORMS)
all: $(VARIANTS) model

define variant
# The tests leave out the options that they do not care about.
$(BUILD)/$1/tests/core/test_%.o: CFLAGS += -Wno-missing-field-initializers

$(BUILD)/$1/%.o: $(ROOT)/%.c $(HEADERS) Makefile
	@mkdir -p $$(@D)
	@$(or $($1_CC),$(CC)) $$(CFLAGS) $($1_FLAGS) -c $$< -o $$@

$(BUILD)/$1/run-tests: $(SOURCES:%.c=$(BUILD)/$1/%.o)
	@$(or $($1_CC),$(CC)) $(CFLAGS) $($1_FLAGS) $(WRAPPED:%=-Wl,--wrap=%) $$^ -o $$@

$1: $(BUILD)/$1/run-tests
	$(FIXED_ADDRESSES) $($1_RUNNER) $$< $(ONLY)
endef
$(foreach name,$(VARIANTS) $(PLATFORMS),$(eval $(call variant,$(name))))

model:
	@$(MAKE) --no-print-directory -C $(CORE)/model BUILD=$(abspath $(BUILD))/model

clean:
	rm -rf $(BUILD)
