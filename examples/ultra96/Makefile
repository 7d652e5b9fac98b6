# From a model in floats to one frame on the 16x16 engine. Needs Verilator, Yosys and Python.
#   make frame MODEL=m.onnx CALIBRATION=c.npy OUT=dir   simulates it, and writes dir/frame.json
#   make board MODEL=m.onnx CALIBRATION=c.npy OUT=dir   builds dir/run for a real Ultra96
#   make synth                                          fits the engine into a ZU3EG

BIN ?= $(if $(wildcard ../../build/bin/ceras-opt),../../build/bin/)
OUT ?= out
MODEL ?= ../digits/digits.json
CALIBRATION ?= ../digits/calibration.npz
# More for ceras-opt, such as --pixel-input --boxes.
FLAGS ?=
# With STALL=1 the memory pauses at random, as a busy one would.
STALL ?=
RTL ?= $(wildcard *.sv)
DRIVER ?= driver.cpp
CXXFLAGS ?= -O2
BOARD_CXX ?= aarch64-linux-gnu-g++ -mcpu=cortex-a53
EMITTED = $(abspath $(OUT)/cpp/model.cpp $(OUT)/cpp/kernels.cpp)
ESTIMATE = import json, sys; print(json.load(sys.stdin)["placement"]["estimate"]["cycles"])

.PHONY: frame board synth emit sources clean
.DELETE_ON_ERROR:

# driver.cpp takes the place of the generated driver_ultra96_conv.cpp.
frame: emit
	rm -f $(OUT)/frame.json
	verilator -j 0 --build -MAKEFLAGS -s --cc --exe -O3 --x-assign fast --top-module engine \
	  --Mdir $(OUT)/engine -o frame $(RTL) -CFLAGS '-std=c++17 -I$(abspath $(OUT)/cpp) -I$(CURDIR)' \
	  -MAKEFLAGS 'OPT_FAST=$(CXXFLAGS)' $(abspath frame.cpp $(DRIVER)) $(EMITTED)
	cd $(OUT)/cpp && ../engine/frame ../frame.json $$(python3 -c '$(ESTIMATE)' <../report.json) $(if $(STALL),--stall)

# This is about time, so any loss of accuracy passes. The summary says what it is.
emit:
	mkdir -p $(OUT)
	$(BIN)ceras-opt -O $(MODEL) --target target.json --fit --quantize --calibration $(CALIBRATION) \
	  $(if $(findstring --max-drop,$(FLAGS)),,--max-drop 100) $(FLAGS) -o $(OUT)/int8.json \
	  --emit-cpp $(OUT)/cpp --report $(OUT)/report.json --trace $(OUT)/trace.json

board: emit
	$(BOARD_CXX) -std=c++17 -O3 -static -pthread -I$(OUT)/cpp -I. run.cpp $(DRIVER) $(EMITTED) -o $(OUT)/run

$(OUT)/cells.txt: $(RTL) job.svh
	mkdir -p $(OUT)
	yosys -qq -p 'read_verilog -sv $(RTL); synth_xilinx -family xcup -top engine -noiopad; check -assert; tee -q -o $@ stat'

synth: $(OUT)/cells.txt
	python3 cells.py $<

# All that the C++ here includes, for an editor or a linter.
sources: emit
	verilator --cc --top-module engine --Mdir $(OUT)/engine $(RTL)

clean:
	rm -rf $(OUT)
