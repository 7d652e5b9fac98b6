// Computes one job from a buffer into the same buffer: 16 inputs times 16 outputs in each cycle. It
// has two banks of weights, lists and tables, so that one can be filled while the other is used.
// A name ends with the stage of the pipeline that holds it. The last is 14.
`include "job.svh"

module convolver (
    input logic clock,
    input logic reset,

    // The job and its bank stay as they are until `done`.
    input logic [`JOB_BITS-1:0] job_bits,
    input logic bank,
    input logic start,
    output logic done,

    output logic [12:0] x_address_3,
    input logic [127:0] x_4,
    output logic y_write_14,
    output logic [12:0] y_address_14,
    output logic [127:0] y_14,

    // What reader.sv has fetched for another job.
    input logic fill,
    input logic fill_bank,
    input logic [2:0] fill_part,
    input logic [15:0] fill_index,
    input logic [15:0] fill_filter_words,
    input logic [127:0] fill_word
);
  job_t job;
  assign job = job_bits;

  logic valid_0, begins_0, ends_0, finishes_0, in_image_3, in_image_4, begins_8;
  logic [7:0] group_0, group_7, group_8, group_9;
  logic [8:0] weight_address_0, weight_address_3;
  logic [12:0] y_address_0;
  windows loops (
      .clock, .reset, .job_bits, .start, .valid_0, .begins_0, .ends_0, .finishes_0, .group_0,
      .weight_address_0, .y_address_0, .x_address_3, .in_image_3
  );
  delay #(9, 3) weights_late (.clock, .early(weight_address_0), .late(weight_address_3));
  delay #(8, 7) group_late (.clock, .early(group_0), .late(group_7));
  delay #(1, 8) begins_late (.clock, .early(begins_0), .late(begins_8));
  delay #(13, 14) address_late (.clock, .early(y_address_0), .late(y_address_14));

  logic [13:0] writes, finishes;
  logic [143:0] x_5;
  assign {y_write_14, done} = {writes[13], finishes[13]};
  always_ff @(posedge clock) begin
    writes <= reset ? '0 : {writes[12:0], valid_0 && ends_0};
    finishes <= reset ? '0 : {finishes[12:0], finishes_0};
    {in_image_4, group_8, group_9} <= {in_image_3, group_7, group_8};
    for (int i = 0; i < 16; i++)
      x_5[9*i+:9] <= in_image_4 ? {x_4[8*i+7], x_4[8*i+:8]} - {job.x_zero[7], job.x_zero} : '0;
  end

  // Weights arrive filter by filter, and each lane gets every 16th.
  logic [3:0] fill_lane;
  logic [8:0] fill_first, fill_tap;
  logic fills_weights, ends_filter;
  assign fills_weights = fill && fill_part == `WEIGHTS;
  assign ends_filter = 16'(fill_tap) + 16'd1 == fill_filter_words;
  always_ff @(posedge clock) begin
    if (fills_weights) fill_tap <= ends_filter ? '0 : fill_tap + 9'd1;
    if (fills_weights && ends_filter) fill_lane <= fill_lane + 4'd1;
    if (fills_weights && ends_filter && fill_lane == 15) fill_first <= fill_first + fill_tap + 9'd1;
    if (reset || fill_part != `WEIGHTS) {fill_lane, fill_first, fill_tap} <= '0;
  end

  logic [63:0] fill_multipliers;
  logic [23:0] fill_shifts;
  for (genvar i = 0; i < 4; i++) begin : entry
    assign fill_multipliers[16*i+:16] = fill_word[32*i+:16];
    assign fill_shifts[6*i+:6] = fill_word[32*i+:6];
  end

  // A word of a list has four channels.
  logic [16*32-1:0] bias_8;
  logic [16*16-1:0] multipliers_9;
  logic [16*6-1:0] shifts_10;
  for (genvar i = 0; i < 4; i++) begin : lists
    logic is_own;
    logic [8:0] write_address;
    assign is_own = fill && fill_index[1:0] == i;
    assign write_address = {fill_bank, fill_index[9:2]};
    ram #(128, 9) bias (
        .clock, .write(is_own && fill_part == `BIAS), .write_address, .write_word(fill_word),
        .read(1'b1), .read_address({bank, group_7}), .read_word(bias_8[128*i+:128])
    );
    ram #(64, 9) multipliers (
        .clock, .write(is_own && fill_part == `MULTIPLIERS), .write_address,
        .write_word(fill_multipliers),
        .read(1'b1), .read_address({bank, group_8}), .read_word(multipliers_9[64*i+:64])
    );
    ram #(24, 9) shifts (
        .clock, .write(is_own && fill_part == `SHIFTS), .write_address, .write_word(fill_shifts),
        .read(1'b1), .read_address({bank, group_9}), .read_word(shifts_10[24*i+:24])
    );
  end

  for (genvar i = 0; i < 16; i++) begin : lanes
    logic [127:0] weights_4;
    ram #(128, 10) weights (
        .clock, .write(fills_weights && fill_lane == i),
        .write_address({fill_bank, fill_first + fill_tap}), .write_word(fill_word),
        .read(1'b1), .read_address({bank, weight_address_3}), .read_word(weights_4)
    );
    lane channel (
        .clock, .x_5, .weights_4, .begins_8, .bias_8(bias_8[32*i+:32]),
        .multiplier_9(multipliers_9[16*i+:16]), .shift_10(shifts_10[6*i+:6]),
        .y_zero(job.y_zero), .y_min(job.y_min), .y_max(job.y_max),
        .has_table(job.has_table), .table_bank(bank), .y_14(y_14[8*i+:8]),
        .table_write(fill && fill_part == `TABLE), .table_address({fill_bank, fill_index[3:0]}),
        .table_word(fill_word)
    );
  end
endmodule
