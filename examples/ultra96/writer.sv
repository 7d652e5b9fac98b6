// The write channels of the AXI4 master. It stores a job's result, which follows the image in the
// buffer, and is done when the memory has answered every burst.
`include "job.svh"

module writer (
    input logic clock,
    input logic reset,

    // The job stays as it is until `done`.
    input logic [`JOB_BITS-1:0] job_bits,
    input logic start,
    output logic done,

    // The buffer drives `wdata` from the cycle after `fetch` on.
    output logic fetch,
    output logic [15:0] fetch_address,

    output logic awvalid,
    input logic awready,
    output logic [31:0] awaddr,
    output logic [7:0] awlen,
    output logic wvalid,
    input logic wready,
    output logic wlast,
    input logic bvalid
);
  job_t job;
  assign job = job_bits;

  bursts addresses (
      .clock, .reset, .start, .at(job.y_at),
      .run_stride(job.y_run_stride), .row_stride(job.y_row_stride),
      .run_words(job.y_run_words), .runs(job.y_runs), .rows(job.out_height),
      .valid(awvalid), .ready(awready), .address(awaddr), .length(awlen)
  );

  // The same bursts again, at the pace of the data.
  logic has_data, ends_burst;
  logic [7:0] length, beat;
  logic [31:0] unused_address;
  assign fetch = has_data && (!wvalid || wready);
  assign ends_burst = beat == length;
  bursts data (
      .clock, .reset, .start, .at(job.y_at),
      .run_stride(job.y_run_stride), .row_stride(job.y_row_stride),
      .run_words(job.y_run_words), .runs(job.y_runs), .rows(job.out_height),
      .valid(has_data), .ready(fetch && ends_burst), .address(unused_address), .length
  );

  logic [15:0] unanswered;
  assign done = bvalid && unanswered == 1 && !awvalid;

  always_ff @(posedge clock) begin
    if (!wvalid || wready) {wvalid, wlast} <= {has_data, ends_burst};
    if (fetch) beat <= ends_burst ? '0 : beat + 8'd1;
    if (fetch) fetch_address <= fetch_address + 16'd1;
    if (start) {beat, fetch_address} <= {8'd0, job.x_words};
    unanswered <= unanswered + 16'(awvalid && awready) - 16'(bvalid);
    if (reset) {wvalid, unanswered} <= '0;
  end
endmodule
