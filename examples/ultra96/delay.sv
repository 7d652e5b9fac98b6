// Takes a signal through some stages of a pipeline.
module delay #(
    parameter int WIDTH = 1,
    parameter int CYCLES = 1
) (
    input logic clock,
    input logic [WIDTH-1:0] early,
    output logic [WIDTH-1:0] late
);
  logic [WIDTH*CYCLES-1:0] stages;
  logic [WIDTH*(CYCLES+1)-1:0] all;
  assign all = {stages, early};
  assign late = all[WIDTH*CYCLES+:WIDTH];
  always_ff @(posedge clock) stages <= all[WIDTH*CYCLES-1:0];
endmodule
