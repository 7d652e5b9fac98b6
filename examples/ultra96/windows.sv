// The loops of a convolution, one step in each cycle. From the outermost in, they go over the words
// of output channels, the result's rows and columns, the window's, and the words of input channels.
// A name ends with the stage of convolver.sv's pipeline that holds it.
`include "job.svh"

module windows (
    input logic clock,
    input logic reset,
    input logic [`JOB_BITS-1:0] job_bits,
    input logic start,

    output logic valid_0,
    // The first and the last step of a sum, and the last of the job.
    output logic begins_0, ends_0, finishes_0,
    output logic [7:0] group_0,
    output logic [8:0] weight_address_0,
    output logic [12:0] y_address_0,
    output logic [12:0] x_address_3,
    // It is not padding.
    output logic in_image_3
);
  job_t job;
  assign job = job_bits;

  logic [15:0] row, column, input_word;
  logic [3:0] tap_row, tap_column;
  // The window's corner. A position above or left of the image wraps around, and so is too large.
  logic [15:0] top, left;
  logic [8:0] first_weight;

  logic ends_tap, ends_tap_row, ends_row, ends_group;
  assign ends_tap = input_word + 16'd1 == job.inputs;
  assign ends_tap_row = ends_tap && tap_column + 4'd1 == job.kernel_width;
  assign ends_0 = ends_tap_row && tap_row + 4'd1 == job.kernel_height;
  assign ends_row = ends_0 && column + 16'd1 == job.out_width;
  assign ends_group = ends_row && row + 16'd1 == job.out_height;
  assign finishes_0 = valid_0 && ends_group && 16'(group_0) + 16'd1 == job.outputs;

  always_ff @(posedge clock) begin
    begins_0 <= ends_0;
    input_word <= ends_tap ? '0 : input_word + 16'd1;
    weight_address_0 <= ends_0 && !ends_group ? first_weight : weight_address_0 + 9'd1;
    if (ends_tap) tap_column <= ends_tap_row ? '0 : tap_column + 4'd1;
    if (ends_tap_row) tap_row <= ends_0 ? '0 : tap_row + 4'd1;
    if (ends_0) begin
      column <= ends_row ? '0 : column + 16'd1;
      left <= ends_row ? 16'd0 - 16'(job.pad_left) : left + 16'(job.column_stride);
      y_address_0 <= y_address_0 + job.outputs[12:0];
    end
    if (ends_row) begin
      row <= ends_group ? '0 : row + 16'd1;
      top <= ends_group ? 16'd0 - 16'(job.pad_top) : top + 16'(job.row_stride);
    end
    if (ends_group) begin
      group_0 <= group_0 + 8'd1;
      first_weight <= weight_address_0 + 9'd1;
      y_address_0 <= job.x_words[12:0] + 13'(group_0) + 13'd1;
    end
    if (!valid_0) begin
      {row, column, input_word, tap_row, tap_column} <= '0;
      {group_0, first_weight, weight_address_0} <= '0;
      {top, left} <= {16'd0 - 16'(job.pad_top), 16'd0 - 16'(job.pad_left)};
      y_address_0 <= job.x_words[12:0];
      begins_0 <= 1;
    end
    valid_0 <= !reset && (start || (valid_0 && !finishes_0));
  end

  logic [15:0] row_1, column_1;
  logic [12:0] word_1, word_2, pixel_2;
  logic in_image_2;
  always_ff @(posedge clock) begin
    {row_1, column_1} <= {top + 16'(tap_row), left + 16'(tap_column)};
    {word_1, word_2} <= {input_word[12:0], word_1};
    pixel_2 <= row_1[12:0] * job.width[12:0] + column_1[12:0];
    {in_image_2, in_image_3} <= {row_1 < job.height && column_1 < job.width, in_image_2};
    x_address_3 <= pixel_2 * job.inputs[12:0] + word_2;
  end
endmodule
