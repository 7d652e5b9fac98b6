// The read channels of the AXI4 master. It fetches either a job's weights, lists and table, or its
// image. Addresses run ahead of the data, so the memory's latency is paid once for all of them.
`include "job.svh"

module reader (
    input logic clock,
    input logic reset,

    // The job stays as it is until `done`.
    input logic [`JOB_BITS-1:0] job_bits,
    input logic start_weights,
    input logic start_image,
    output logic done,

    // Which part the word on `rdata` belongs to, and its number in that.
    output logic [2:0] part,
    output logic [15:0] word,

    output logic arvalid,
    input logic arready,
    output logic [31:0] araddr,
    output logic [7:0] arlen,
    input logic rvalid
);
  job_t job;
  assign job = job_bits;

  function automatic logic [15:0] words_of(input logic [2:0] which, input logic [15:0] weights,
                                           input logic [15:0] outputs, input logic [15:0] image);
    case (which)
      `WEIGHTS: words_of = weights;
      `TABLE: words_of = 16'd16;
      `IMAGE: words_of = image;
      default: words_of = outputs << 2;  // 32 bits for each channel.
    endcase
  endfunction

  logic [2:0] last_part, asked, asking;
  logic asks_next;
  assign last_part = job.has_table ? `TABLE : `SHIFTS;
  assign asks_next = !arvalid && asked < last_part;
  assign asking = start_image ? `IMAGE : start_weights ? `WEIGHTS : asked + 3'd1;

  logic [31:0] at;
  always_comb
    case (asking)
      `WEIGHTS: at = job.weights_at;
      `BIAS: at = job.bias_at;
      `MULTIPLIERS: at = job.multipliers_at;
      `SHIFTS: at = job.shifts_at;
      `TABLE: at = job.table_at;
      default: at = job.x_at;
    endcase

  bursts addresses (
      .clock, .reset, .at,
      .start(start_weights || start_image || asks_next),
      .run_stride(job.x_run_stride), .row_stride(job.x_row_stride),
      .run_words(words_of(asking, job.weight_words, job.outputs, job.x_run_words)),
      .runs(start_image ? job.x_runs : 16'd1), .rows(start_image ? job.height : 16'd1),
      .valid(arvalid), .ready(arready), .address(araddr), .length(arlen)
  );

  logic ends_part;
  assign ends_part = word + 16'd1 == words_of(part, job.weight_words, job.outputs, job.x_words);
  assign done = rvalid && ends_part && part >= last_part;

  always_ff @(posedge clock) begin
    if (start_weights || start_image || asks_next) asked <= asking;
    if (rvalid) word <= ends_part ? '0 : word + 16'd1;
    if (rvalid && ends_part) part <= part + 3'd1;
    if (start_weights || start_image) {part, word} <= {asking, 16'd0};
    if (reset || done) asked <= `IMAGE;
  end
endmodule
