// Block RAM with one port for writing and one for reading. A read takes one cycle.
module ram #(
    parameter int WIDTH = 128,
    parameter int ADDRESS_BITS = 10
) (
    input logic clock,
    input logic write,
    input logic [ADDRESS_BITS-1:0] write_address,
    input logic [WIDTH-1:0] write_word,
    input logic read,
    input logic [ADDRESS_BITS-1:0] read_address,
    output logic [WIDTH-1:0] read_word
);
  // No word is read in the cycle in which it is written.
  (* no_rw_check *) logic [WIDTH-1:0] words[2**ADDRESS_BITS];

  always_ff @(posedge clock) begin
    if (write) words[write_address] <= write_word;
    if (read) read_word <= words[read_address];
  end
endmodule
