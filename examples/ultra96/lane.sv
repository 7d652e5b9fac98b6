// One output channel: 16 products a cycle, their sum, and the arithmetic `int8` of
// docs/quantization.md. A name ends with the stage of convolver.sv's pipeline that holds it.
module lane (
    input logic clock,

    // Each input less its zero point, in 9 bits.
    input logic [143:0] x_5,
    input logic [127:0] weights_4,
    input logic begins_8,
    input logic signed [31:0] bias_8,
    input logic signed [15:0] multiplier_9,
    input logic [5:0] shift_10,
    input logic signed [7:0] y_zero, y_min, y_max,
    input logic has_table,
    input logic table_bank,
    output logic [7:0] y_14,

    input logic table_write,
    input logic [4:0] table_address,
    input logic [127:0] table_word
);
  logic [127:0] weights_5;
  logic [4*19-1:0] quarters_7;
  logic signed [20:0] dot_8;
  logic signed [31:0] sum_9;
  logic signed [47:0] scaled_10;
  logic signed [48:0] halves_11;
  logic signed [11:0] rounded_12;
  logic [7:0] clamped_13;

  for (genvar q = 0; q < 4; q++) begin : quarter
    logic signed [16:0] a_6, b_6, c_6, d_6;
    always_ff @(posedge clock) begin
      a_6 <= $signed(x_5[36*q+:9]) * $signed(weights_5[32*q+:8]);
      b_6 <= $signed(x_5[36*q+9+:9]) * $signed(weights_5[32*q+8+:8]);
      c_6 <= $signed(x_5[36*q+18+:9]) * $signed(weights_5[32*q+16+:8]);
      d_6 <= $signed(x_5[36*q+27+:9]) * $signed(weights_5[32*q+24+:8]);
      quarters_7[19*q+:19] <= (19'(a_6) + 19'(b_6)) + (19'(c_6) + 19'(d_6));
    end
  end

  logic signed [18:0] a_7, b_7, c_7, d_7;
  assign {a_7, b_7, c_7, d_7} = quarters_7;

  // Beyond 11 bits, any number ends at a bound.
  logic is_far;
  logic signed [11:0] near;
  assign is_far = halves_11[48:10] != {39{halves_11[48]}};
  assign near = is_far ? {{2{halves_11[48]}}, {10{!halves_11[48]}}} : halves_11[11:0];

  logic [127:0] tables[32];
  logic [127:0] entries;
  assign entries = tables[{table_bank, !clamped_13[7], clamped_13[6:4]}];  // From -128 up.

  always_ff @(posedge clock) begin
    weights_5 <= weights_4;
    dot_8 <= (21'(a_7) + 21'(b_7)) + (21'(c_7) + 21'(d_7));
    sum_9 <= (begins_8 ? bias_8 : sum_9) + 32'(dot_8);
    scaled_10 <= sum_9 * multiplier_9;
    halves_11 <= $signed({scaled_10, 1'b0}) >>> shift_10;
    rounded_12 <= ((near + 12'sd1) >>> 1) + 12'(y_zero);
    clamped_13 <= rounded_12 < 12'(y_min) ? y_min : rounded_12 > 12'(y_max) ? y_max : rounded_12[7:0];
    y_14 <= has_table ? entries[8*clamped_13[3:0]+:8] : clamped_13;
    if (table_write) tables[table_address] <= table_word;
  end
endmodule
