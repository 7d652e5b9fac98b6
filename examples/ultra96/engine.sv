// A convolution engine for int8 with 16x16 multipliers, for the ZU3EG of an Ultra96.
//
// Each job has one of two buffers from its first load to its last store, and the jobs take turns
// with them. While one job is computed, the bus stores the job before it and loads the next. The
// bus does one thing at a time, and a load goes before a store.
`include "job.svh"

module engine (
    input logic clock,
    input logic reset_n,

    // AXI4-Lite, for registers.sv. It takes whole words only.
    input logic s_axi_awvalid,
    output logic s_axi_awready,
    input logic [6:0] s_axi_awaddr,
    input logic s_axi_wvalid,
    output logic s_axi_wready,
    input logic [31:0] s_axi_wdata,
    output logic s_axi_bvalid,
    input logic s_axi_bready,
    output logic [1:0] s_axi_bresp,
    input logic s_axi_arvalid,
    output logic s_axi_arready,
    input logic [6:0] s_axi_araddr,
    output logic s_axi_rvalid,
    input logic s_axi_rready,
    output logic [31:0] s_axi_rdata,
    output logic [1:0] s_axi_rresp,

    // The AXI4 master, for one of the Zynq's HP ports.
    output logic m_axi_arvalid,
    input logic m_axi_arready,
    output logic [31:0] m_axi_araddr,
    output logic [7:0] m_axi_arlen,
    output logic [2:0] m_axi_arsize,
    output logic [1:0] m_axi_arburst,
    output logic [3:0] m_axi_arcache,
    output logic [2:0] m_axi_arprot,
    input logic m_axi_rvalid,
    output logic m_axi_rready,
    input logic [127:0] m_axi_rdata,
    input logic [1:0] m_axi_rresp,
    input logic m_axi_rlast,
    output logic m_axi_awvalid,
    input logic m_axi_awready,
    output logic [31:0] m_axi_awaddr,
    output logic [7:0] m_axi_awlen,
    output logic [2:0] m_axi_awsize,
    output logic [1:0] m_axi_awburst,
    output logic [3:0] m_axi_awcache,
    output logic [2:0] m_axi_awprot,
    output logic m_axi_wvalid,
    input logic m_axi_wready,
    output logic [127:0] m_axi_wdata,
    output logic [15:0] m_axi_wstrb,
    output logic m_axi_wlast,
    input logic m_axi_bvalid,
    output logic m_axi_bready,
    input logic [1:0] m_axi_bresp
);
  logic reset;
  assign reset = !reset_n;
  assign {s_axi_bresp, s_axi_rresp} = '0;
  // Incrementing bursts of 16 bytes a beat, which are not secure. They may be modified but not
  // buffered, so that a write is in the memory when it is answered.
  assign {m_axi_arsize, m_axi_arburst, m_axi_arcache, m_axi_arprot} = {3'd4, 2'd1, 4'b0010, 3'b010};
  assign {m_axi_awsize, m_axi_awburst, m_axi_awcache, m_axi_awprot} = {3'd4, 2'd1, 4'b0010, 3'b010};
  assign {m_axi_rready, m_axi_bready, m_axi_wstrb} = '1;

  logic has_job, take_job, read_done, compute_done, write_done;
  logic [`JOB_BITS-1:0] next_job;
  registers control (
      .clock, .reset, .s_axi_awvalid, .s_axi_awready, .s_axi_awaddr, .s_axi_wvalid, .s_axi_wready,
      .s_axi_wdata, .s_axi_bvalid, .s_axi_bready, .s_axi_arvalid, .s_axi_arready, .s_axi_araddr,
      .s_axi_rvalid, .s_axi_rready, .s_axi_rdata, .has_job, .next_job, .take_job,
      .job_done(write_done),
      .bus_error((m_axi_rvalid && m_axi_rresp[1]) || (m_axi_bvalid && m_axi_bresp[1]))
  );

  // How many jobs have come this far. The lowest bit is the buffer of the next one to do so.
  logic [1:0] loaded, computed, stored;
  logic [`JOB_BITS-1:0] even_job, odd_job;
  job_t loading;
  assign loading = loaded[0] ? odd_job : even_job;
  // The bank of weights that was filled last, and that of each buffer's job.
  logic newest_bank;
  logic [1:0] banks;

  logic is_taken, has_weights, reading, writing, computing;
  logic bus_is_free, start_weights, start_image, start_store, start_compute;
  assign bus_is_free = !reading && !writing;
  assign take_job = has_job && !is_taken && loaded - stored != 2'd2;
  assign start_weights = bus_is_free && is_taken && !has_weights && !loading.keeps_weights;
  assign start_image = bus_is_free && is_taken && (has_weights || loading.keeps_weights) &&
      (!loading.reads_previous || loaded == stored);
  assign start_store = bus_is_free && computed != stored && !take_job && !start_weights && !start_image;
  assign start_compute = !computing && loaded != computed;

  logic [2:0] part;
  logic [15:0] word;
  always_ff @(posedge clock) begin
    if (take_job && loaded[0]) odd_job <= next_job;
    if (take_job && !loaded[0]) even_job <= next_job;
    if (take_job) is_taken <= 1;
    if (start_weights) {has_weights, newest_bank} <= {1'b1, !newest_bank};
    if (start_image) banks[loaded[0]] <= newest_bank;
    if (read_done && part == `IMAGE) {is_taken, has_weights, loaded} <= {2'b00, loaded + 2'd1};
    computed <= computed + 2'(compute_done);
    stored <= stored + 2'(write_done);
    reading <= start_weights || start_image || (reading && !read_done);
    computing <= start_compute || (computing && !compute_done);
    writing <= start_store || (writing && !write_done);
    if (reset) begin
      {loaded, computed, stored, newest_bank} <= '0;
      {is_taken, has_weights, reading, writing, computing} <= '0;
    end
  end

  reader loads (
      .clock, .reset, .job_bits(loading), .start_weights, .start_image, .done(read_done), .part, .word,
      .arvalid(m_axi_arvalid), .arready(m_axi_arready), .araddr(m_axi_araddr), .arlen(m_axi_arlen),
      .rvalid(m_axi_rvalid)
  );

  logic fetch;
  logic [15:0] fetch_address;
  writer stores (
      .clock, .reset, .job_bits(stored[0] ? odd_job : even_job), .start(start_store),
      .done(write_done), .fetch, .fetch_address,
      .awvalid(m_axi_awvalid), .awready(m_axi_awready), .awaddr(m_axi_awaddr), .awlen(m_axi_awlen),
      .wvalid(m_axi_wvalid), .wready(m_axi_wready), .wlast(m_axi_wlast), .bvalid(m_axi_bvalid)
  );

  logic y_write;
  logic [12:0] x_address, y_address;
  logic [127:0] y;
  logic [255:0] read_words;
  assign m_axi_wdata = stored[0] ? read_words[255:128] : read_words[127:0];
  convolver products (
      .clock, .reset, .job_bits(computed[0] ? odd_job : even_job), .bank(banks[computed[0]]),
      .start(start_compute), .done(compute_done), .x_address_3(x_address),
      .x_4(computed[0] ? read_words[255:128] : read_words[127:0]),
      .y_write_14(y_write), .y_address_14(y_address), .y_14(y),
      .fill(m_axi_rvalid), .fill_bank(newest_bank), .fill_part(part), .fill_index(word),
      .fill_filter_words(loading.filter_words), .fill_word(m_axi_rdata)
  );

  for (genvar i = 0; i < 2; i++) begin : buffers
    logic is_computed;
    assign is_computed = computing && computed[0] == i;
    ram #(128, 13) buffer (
        .clock,
        .write(is_computed ? y_write : m_axi_rvalid && part == `IMAGE && loaded[0] == i),
        .write_address(is_computed ? y_address : word[12:0]),
        .write_word(is_computed ? y : m_axi_rdata),
        .read(is_computed || fetch), .read_address(is_computed ? x_address : fetch_address[12:0]),
        .read_word(read_words[128*i+:128])
    );
  end
endmodule
