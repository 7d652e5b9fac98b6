// Decides whether a result is good enough to be written, and says why not.
#pragma once

#include "learning.hpp"
#include "pipeline/job.hpp"

namespace ceras {

/// Notes if Swish was approximated although the circuit could run it.
void adviseOnTables(const Model& source, const Model& model, const target::Target& target,
                    std::vector<std::string>& notes);

/// Fills in the loss of an approximated model, and the warning or failure that it deserves. The
/// outcome has its accuracy and its layers' errors already.
void judgeLoss(const Job& job, Rewriter& rewriter, const passes::Learning& learning,
               Outcome& outcome);

}  // namespace ceras
