// The AXI4-Lite slave, and the queue of 16 jobs behind it. The registers have 32 bits:
//
//   0 to 19  written: the next job, as job.svh lays it out
//   20       written: puts that job into the queue
//   21       read: how many jobs are done
//   22       read: the cycles in which the engine had a job
//   23       read: 1 if the memory has answered with an error
`include "job.svh"

module registers (
    input logic clock,
    input logic reset,

    input logic s_axi_awvalid,
    output logic s_axi_awready,
    input logic [6:0] s_axi_awaddr,
    input logic s_axi_wvalid,
    output logic s_axi_wready,
    input logic [31:0] s_axi_wdata,
    output logic s_axi_bvalid,
    input logic s_axi_bready,
    input logic s_axi_arvalid,
    output logic s_axi_arready,
    input logic [6:0] s_axi_araddr,
    output logic s_axi_rvalid,
    input logic s_axi_rready,
    output logic [31:0] s_axi_rdata,

    output logic has_job,
    output logic [`JOB_BITS-1:0] next_job,
    input logic take_job,
    input logic job_done,
    input logic bus_error
);
  logic [`JOB_BITS-1:0] written, queue[16];
  logic [31:0] started, finished, cycles;
  logic [4:0] taken;
  logic failed, writes, pushes;
  assign writes = s_axi_awvalid && s_axi_wvalid && (!s_axi_bvalid || s_axi_bready);
  assign pushes = writes && s_axi_awaddr[6:2] == 20;
  assign {s_axi_awready, s_axi_wready} = {2{writes}};
  assign s_axi_arready = !s_axi_rvalid;
  assign has_job = taken != started[4:0];
  assign next_job = queue[taken[3:0]];

  always_ff @(posedge clock) begin
    for (int i = 0; i < 20; i++) if (writes && s_axi_awaddr[6:2] == 5'(i)) written[32*i+:32] <= s_axi_wdata;
    if (pushes) queue[started[3:0]] <= written;
    started <= started + 32'(pushes);
    taken <= taken + 5'(take_job);
    finished <= finished + 32'(job_done);
    cycles <= cycles + 32'(started != finished);
    failed <= failed || bus_error;

    s_axi_bvalid <= writes || (s_axi_bvalid && !s_axi_bready);
    s_axi_rvalid <= s_axi_rvalid ? !s_axi_rready : s_axi_arvalid;
    if (!s_axi_rvalid)
      s_axi_rdata <= s_axi_araddr[6:2] == 21 ? finished : s_axi_araddr[6:2] == 22 ? cycles : 32'(failed);
    if (reset) {started, taken, finished, cycles, failed, s_axi_bvalid, s_axi_rvalid} <= '0;
  end
endmodule
