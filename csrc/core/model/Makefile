# Checks pool.pml and timers.pml exhaustively. `make -C tests/core model` comes here.
# For a larger search: make failing-starts failing-starts_FLAGS=-DFAULTS=2

BUILD := $(abspath ../../../build/core/model)

SOUND := cold warm failing-starts holding-back spares spare-beside-workers
cold_FLAGS := -DTIMES_OUT=1
warm_FLAGS := -DPRESTARTED=2
failing-starts_FLAGS := -DFAULTS=1
holding-back_FLAGS := $(warm_FLAGS) -DLIMIT=1 -DLOW_SAMPLES=1
spares_FLAGS := -DSUBMITTERS=1 -DMAX_WORKERS=1 -DCHILDREN=2
spare-beside-workers_FLAGS := -DSUBMITTERS=1 -DCHILDREN=2 -DLIMIT=1

# Each leaves out one step of the protocol, to show that the search would notice.
BROKEN := without-waking-the-next without-retiring-the-next without-monitor without-stall-check
without-waking-the-next_FLAGS := $(warm_FLAGS) -DWITHOUT_WAKING_THE_NEXT
without-retiring-the-next_FLAGS := $(warm_FLAGS) -DWITHOUT_RETIRING_THE_NEXT
without-monitor_FLAGS := $(holding-back_FLAGS) -DWITHOUT_MONITOR
without-stall-check_FLAGS := $(spares_FLAGS) -DWITHOUT_STALL_CHECK

# The searches whose names begin with "timers" are of timers.pml.
SOUND += timers timers-failing-starts
timers-failing-starts_FLAGS := -DFAULTS=1
BROKEN += timers-without-hand-over timers-without-staying timers-without-alarm \
    timers-without-alerting-the-next
timers-without-hand-over_FLAGS := -DIS_BROKEN -DWITHOUT_HAND_OVER
timers-without-staying_FLAGS := -DIS_BROKEN -DWITHOUT_STAYING
timers-without-alarm_FLAGS := -DIS_BROKEN -DWITHOUT_ALARM
timers-without-alerting-the-next_FLAGS := -DIS_BROKEN -DWITHOUT_ALERTING_THE_NEXT
model = $(CURDIR)/$(if $(filter timers%,$@),timers,pool).pml

# Leaves the verifier's report in $(report). It exits with 0 whatever it finds.
report = $(BUILD)/$@/report
define search
@mkdir -p $(BUILD)/$@
@cd $(BUILD)/$@ && spin $($@_FLAGS) -a $(model) >report && \
    $(CC) -w -DNOFAIR -DMEMLIM=2048 -o pan pan.c && ./pan -a -b -n >report || ! cat report
endef

.PHONY: all $(SOUND) $(BROKEN)
all: $(SOUND) $(BROKEN)

$(SOUND):
	$(search)
	@grep -q 'errors: 0$$' $(report) && ! grep -q 'not completed' $(report) || ! cat $(report)
	@echo "model $@: holds in all $$(awk '/states, stored/ {print $$1}' $(report)) states"

$(BROKEN):
	$(search)
	@grep -q 'acceptance cycle (at' $(report) || ! cat $(report)
	@echo "model $@: hangs, as it must"
