# Checks pool.pml exhaustively. `make -C tests/core model` comes here.
# For a larger search (1 GB): make failing-starts failing-starts_FLAGS=-DFAULTS=2

BUILD := $(abspath ../../../build/core/model)

SOUND := cold warm failing-starts
warm_FLAGS := -DPRESTARTED=2
failing-starts_FLAGS := -DFAULTS=1
without-hand-on_FLAGS := $(warm_FLAGS) -DWITHOUT_HAND_ON

# Leaves the verifier's report in $(report). It exits with 0 whatever it finds.
report = $(BUILD)/$@/report
define search
@mkdir -p $(BUILD)/$@
@cd $(BUILD)/$@ && spin $($@_FLAGS) -a $(CURDIR)/pool.pml >/dev/null && \
    $(CC) -w -DNOFAIR -o pan pan.c && ./pan -a -b -n >report
endef

.PHONY: all $(SOUND) without-hand-on
all: $(SOUND) without-hand-on

$(SOUND):
	$(search)
	@grep -q 'errors: 0$$' $(report) && ! grep -q 'not completed' $(report) || ! cat $(report)
	@echo "model $@: holds in all $$(awk '/states, stored/ {print $$1}' $(report)) states"

without-hand-on:
	$(search)
	@grep -q 'acceptance cycle (at' $(report) || ! cat $(report)
	@echo "model $@: hangs, as it must"
