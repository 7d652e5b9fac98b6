// Cuts a strided array into AXI bursts, one in each cycle. None crosses a multiple of 256 bytes,
// and so none crosses one of 4 KB, which AXI forbids.
module bursts (
    input logic clock,
    input logic reset,

    // `start` takes the array. It must not come while `valid` is high.
    input logic start,
    input logic [31:0] at, run_stride, row_stride,
    input logic [15:0] run_words, runs, rows,

    output logic valid,
    input logic ready,
    output logic [31:0] address,
    // As AXI counts: one less than the words.
    output logic [7:0] length
);
  logic [31:0] run_at, row_at, run_step, row_step;
  logic [15:0] words_left, runs_left, rows_left, words_in_run, runs_in_row;

  logic [4:0] room, words;
  logic ends_run;
  assign room = 5'd16 - 5'(address[7:4]);
  assign ends_run = words_left <= 16'(room);
  assign words = ends_run ? words_left[4:0] : room;
  assign length = 8'(words) - 8'd1;

  always_ff @(posedge clock) begin
    if (start) begin
      valid <= 1;
      {address, run_at, row_at} <= {3{at}};
      {run_step, row_step} <= {run_stride, row_stride};
      {words_left, words_in_run} <= {2{run_words}};
      {runs_left, runs_in_row} <= {2{runs}};
      rows_left <= rows;
    end else if (valid && ready) begin
      words_left <= ends_run ? words_in_run : words_left - 16'(words);
      if (!ends_run) begin
        address <= address + {23'd0, words, 4'd0};
      end else if (runs_left != 1) begin
        {address, run_at} <= {2{run_at + run_step}};
        runs_left <= runs_left - 16'd1;
      end else begin
        {address, run_at, row_at} <= {3{row_at + row_step}};
        runs_left <= runs_in_row;
        rows_left <= rows_left - 16'd1;
        valid <= rows_left != 1;
      end
    end
    if (reset) valid <= 0;
  end
endmodule
