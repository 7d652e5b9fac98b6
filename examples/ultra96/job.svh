// One job of the engine, as the driver writes it to the registers 0 to 19. The first field is the
// last register. A word is 16 bytes, and holds 16 channels. Addresses and strides count bytes, and
// are whole words.
`ifndef JOB_SVH
`define JOB_SVH

typedef struct packed {
  logic [15:0] x_words, y_words;
  // Those of one output channel, and of all.
  logic [15:0] filter_words, weight_words;
  logic [3:0] kernel_height, kernel_width, row_stride, column_stride, pad_top, pad_left;
  logic [4:0] unused;
  logic reads_previous, keeps_weights, has_table;
  logic [7:0] x_zero, y_zero, y_min, y_max;
  // The words of one pixel.
  logic [15:0] inputs, outputs;
  logic [15:0] out_height, out_width;
  logic [15:0] height, width;
  logic [31:0] table_at, shifts_at, multipliers_at, bias_at, weights_at;
  // Each row of an image is so many runs of so many words.
  logic [15:0] y_runs, y_run_words;
  logic [31:0] y_row_stride, y_run_stride, y_at;
  logic [15:0] x_runs, x_run_words;
  logic [31:0] x_row_stride, x_run_stride, x_at;
} job_t;

`define JOB_BITS 640
// What the engine reads for a job, in this order.
`define WEIGHTS 3'd0
`define BIAS 3'd1
`define MULTIPLIERS 3'd2
`define SHIFTS 3'd3
`define TABLE 3'd4
`define IMAGE 3'd5

`endif
