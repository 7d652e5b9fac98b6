# Optimizes the example models into out/, as a project's own Makefile would.
#   make           the models
#   make pictures  before and after as SVG (needs Graphviz)

CERAS_OPT ?= $(firstword $(wildcard ../build/bin/ceras-opt) ceras-opt)
OUT ?= out
PASSES := $(basename $(notdir $(wildcard passes/*.json)))

.PHONY: all pictures clean
.DELETE_ON_ERROR:

all: $(OUT)/digits.json $(OUT)/digits.onnx $(PASSES:%=$(OUT)/%.json)

pictures: $(OUT)/digits.svg $(OUT)/digits-before.svg

# A failed check exits 3 and writes no model, so make stops here.
$(OUT)/digits.json: digits/digits.json digits/samples.npz | $(OUT)
	$(CERAS_OPT) -O $< -o $@ --verify --samples digits/samples.npz \
	  --dot-before $(OUT)/digits-before.dot --report $(OUT)/digits-report.json

$(OUT)/%.onnx: $(OUT)/%.json
	$(CERAS_OPT) $< -o $@ --quiet --no-dot

# Each of these models is named after the pass that it shows.
$(OUT)/%.json: passes/%.json | $(OUT)
	$(CERAS_OPT) --$* $< -o $@ --verify --quiet

$(OUT)/%.svg: $(OUT)/digits.json
	dot -Tsvg $(OUT)/$*.dot -o $@

$(OUT):
	mkdir -p $@

clean:
	rm -rf $(OUT)
