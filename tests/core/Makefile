# The core's tests, on plain pthreads. Needs a linker with --wrap, and SPIN for `model`.
#
#   make -C tests/core -j2              everything
#   make -C tests/core tsan ONLY=stall  one variant, and only the tests with "stall" in their names
#
# From the environment: SEED and ROUNDS steer the stress test, and PATIENCE is the number of seconds
# after which a test counts as hung.

ROOT := ../..
CORE := $(ROOT)/csrc/core
BUILD := $(ROOT)/build/core

CFLAGS := -std=c11 -D_GNU_SOURCE -O2 -g -Wall -Wextra -Werror -pthread -I$(CORE)
WRAPPED := malloc calloc aligned_alloc realloc free pthread_create
SOURCES := $(notdir $(wildcard $(CORE)/*.c)) $(wildcard *.c)
HEADERS := $(wildcard $(CORE)/*.h *.h)
vpath %.c $(CORE)

VARIANTS := plain tsan asan portable portable-tsan
tsan_FLAGS := -O1 -fsanitize=thread
asan_FLAGS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
portable_FLAGS := -DTP_PORTABLE_PARKING
portable-tsan_FLAGS := $(portable_FLAGS) $(tsan_FLAGS)

# Older sanitizers crash under the address randomization of newer kernels. Where turning that off
# is not allowed, as in some containers, they run with it.
FIXED_ADDRESSES := $(shell setarch -R true 2>/dev/null && echo setarch -R)
export TSAN_OPTIONS := halt_on_error=1 atexit_sleep_ms=0

.PHONY: all model clean $(VARIANTS)
all: $(VARIANTS) model

define variant
# The tests leave out the options that they do not care about.
$(BUILD)/$1/test_%.o: CFLAGS += -Wno-missing-field-initializers

$(BUILD)/$1/%.o: %.c $(HEADERS) Makefile
	@mkdir -p $$(@D)
	@$(CC) $$(CFLAGS) $($1_FLAGS) -c $$< -o $$@

$(BUILD)/$1/tests: $(SOURCES:%.c=$(BUILD)/$1/%.o)
	@$(CC) $(CFLAGS) $($1_FLAGS) $(WRAPPED:%=-Wl,--wrap=%) $$^ -o $$@

$1: $(BUILD)/$1/tests
	$(FIXED_ADDRESSES) $$< $(ONLY)
endef
$(foreach name,$(VARIANTS),$(eval $(call variant,$(name))))

model:
	@$(MAKE) --no-print-directory -C $(CORE)/model BUILD=$(abspath $(BUILD))/model

clean:
	rm -rf $(BUILD)
