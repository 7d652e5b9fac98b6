// The files in which people write how their units are called.
#include <algorithm>

#include "codegen/project_files.hpp"
#include "codegen/spelling.hpp"

namespace ceras::cpp {
namespace {

constexpr std::string_view kDriverSource =
    R"(// The driver of one unit of the circuit. This file is yours: once you have edited it, ceras-opt
// leaves it alone. circuit.hpp explains the job, which is one of these chains:
{chains}#include "circuit.hpp"

{head}(const ceras::generated::Job& job) {{
  // Replace this with code that reads job.operation().operand(0) and so on, and fills job.result().
  job.runOnCpu();
}}

// If the unit has a queue or two buffers, the function above need only start the job. This one
// returns once the job is done.
void {call}_wait(const ceras::generated::Job& /*job*/) {{}}

// The model's constructor calls this for each job. Only the weights are there yet.
void {call}_set_up(const ceras::generated::Job& /*job*/) {{}}
)";

constexpr std::string_view kDeclarations = R"(
{head}(const ceras::generated::Job& job);
__attribute__((weak)) void {call}_wait(const ceras::generated::Job& /*job*/) {{}}
__attribute__((weak)) void {call}_set_up(const ceras::generated::Job& /*job*/) {{}}
)";

/// A driver's declaration, up to its parameters.
std::string headOf(const std::string& call) {
  return fmt::format("#undef {0}  // A system header may have a macro of this name.\nvoid {0}",
                     call);
}

}  // namespace

std::string driverDeclarations(const Project& project, const LayerCode& code) {
  std::string text = code.drivers.empty() ? "" : "\n#include \"jobs.hpp\"\n";
  for (const auto& [call, chains] : code.drivers)
    text += project.format(kDeclarations, fmt::arg("head", headOf(call)), fmt::arg("call", call));
  return text;
}

void addDrivers(Project& project, const LayerCode& code) {
  for (const auto& [call, chains] : code.drivers) {
    if (call == project.options.name) fail("--name '{}' is also the target's call", call);
    std::string list;
    for (const std::string& chain : chains) list += fmt::format("//   {}\n", literalOf(chain));
    const std::string name = project.sources.emplace_back(fmt::format("driver_{}.cpp", call));
    // The list outlasts the comment, which the driver's author may well delete.
    const std::string record = fmt::format("driver_{}.chains", call);
    const std::string recorded = project.folder.present(record);
    const bool edited =
        !project.folder.add(name,
                            project.format(kDriverSource, fmt::arg("chains", list),
                                           fmt::arg("head", headOf(call)), fmt::arg("call", call)),
                            OutputFolder::Keep);
    const std::string known = recorded + project.folder.present(name);
    std::vector<std::string> unknown;
    for (const std::string& chain : chains) {
      if (known.find(literalOf(chain)) == std::string::npos) unknown.push_back(literalOf(chain));
    }
    // A driver that came from elsewhere, and lists nothing, is taken to be for these.
    const bool lists = known.find("//   \"") != std::string::npos;
    project.folder.add(record, edited && lists ? recorded : list, OutputFolder::Replace);
    if (edited && lists && !unknown.empty()) {
      project.warnings.push_back(fmt::format(
          "{} was not written for {}, which it now gets; once it runs that, list it in the comment "
          "at its top",
          name, join(unknown, " and ")));
    }
  }
}

}  // namespace ceras::cpp
