# From a trained classifier in floats to a circuit that runs it. Needs Verilator, Yosys and Python.
#   make           all three below
#   make classify  runs the emitted C++ on real images, with the Verilated engine as its circuit
#   make bench     runs each job's test vectors through the $readmemh test bench
#   make synth     synthesizes the engine for a Zynq-7000

BIN ?= $(if $(wildcard ../../build/bin/ceras-opt),../../build/bin/)
OUT ?= out
MODEL ?= ../digits/digits.json
SHAPE ?= 1x1x8x8
CALIBRATION ?= ../digits/calibration.npz
# It holds the arrays `image` and `label`.
SAMPLES ?= ../digits/samples.npz
# More for ceras-opt, such as --hard-swish.
FLAGS ?=
IMAGES ?= 100
RTL ?= conv_engine.sv
CXXFLAGS ?= -O2
VERILATOR = verilator -j 0 --build -MAKEFLAGS -s

.PHONY: all classify bench synth sources clean
.DELETE_ON_ERROR:

all: classify bench synth

$(OUT)/int8.json: $(MODEL) $(CALIBRATION) $(SAMPLES) target.json
	mkdir -p $(OUT)
	$(BIN)ceras-opt -O $(MODEL) --input-shape $(SHAPE) --target target.json --fit --quantize $(FLAGS) \
	  --calibration $(CALIBRATION) --samples $(SAMPLES) -o $@ --emit-cpp $(OUT)/cpp --name classifier \
	  --report $(OUT)/report.json

$(OUT)/image.npy: $(SAMPLES) | $(OUT)/int8.json
	python3 -m zipfile --extract $< $(OUT)

$(OUT)/scores.npy: $(OUT)/int8.json $(OUT)/image.npy
	$(BIN)ceras-run $< -i $(OUT)/image.npy -o $@ --quiet

# driver.cpp takes the place of the generated driver_conv_engine.cpp.
$(OUT)/engine/classify: $(RTL) $(OUT)/int8.json classify.cpp driver.cpp engine.hpp
	$(VERILATOR) --cc --exe --top-module conv_engine --Mdir $(@D) -o $(@F) $(RTL) \
	  -CFLAGS '-std=c++17 -I$(abspath $(OUT)/cpp)' -MAKEFLAGS 'OPT_FAST=$(CXXFLAGS)' \
	  $(abspath classify.cpp driver.cpp $(OUT)/cpp/classifier.cpp $(OUT)/cpp/kernels.cpp)

classify: $(OUT)/engine/classify $(OUT)/scores.npy
	$< $(OUT)/cpp/classifier.bin $(OUT)/image.npy $(OUT)/label.npy $(OUT)/scores.npy $(IMAGES)

$(OUT)/bench/bench: bench.sv $(RTL) | $(OUT)/int8.json
	$(VERILATOR) --main --exe --timing --top-module bench --Mdir $(@D) -o $(@F) $^

bench: $(OUT)/bench/bench $(OUT)/int8.json $(OUT)/image.npy
	$(BIN)ceras-run $(OUT)/int8.json -i $(OUT)/image.npy --target target.json --vectors $(OUT)/vectors --quiet
	rm -rf $(OUT)/simulated
	python3 bench.py $< $(OUT)/vectors $(OUT)/simulated
	$(BIN)ceras-run $(OUT)/int8.json -i $(OUT)/image.npy --target target.json --compare $(OUT)/simulated

$(OUT)/cells.txt: $(RTL) | $(OUT)/int8.json
	yosys -q -p 'read_verilog -sv $<; synth_xilinx -top conv_engine; check -assert; tee -q -o $@ stat'

synth: $(OUT)/cells.txt
	grep -E 'LUT|FD|DSP|RAM' $<

# All that the C++ here includes, for an editor or a linter.
sources: $(OUT)/int8.json
	verilator --cc --Mdir $(OUT)/engine $(RTL)

clean:
	rm -rf $(OUT)
