// A patch is plain data; lib/rewrite commits it. It lives here so that operators can make one.
#include "ceras/pass.hpp"
#include "ir/graph.hpp"

namespace ceras {

Patch::Refs Patch::push(Addition addition) {
  Refs refs(addition.results);
  for (size_t i = 0; i < refs.size(); ++i) {
    refs[i].addition_ = static_cast<int>(additions_.size());
    refs[i].result_ = i;
  }
  additions_.push_back(std::move(addition));
  return refs;
}

Patch::Ref Patch::constant(Tensor tensor, std::string name) {
  return push({.name = std::move(name), .constant = std::move(tensor)}).front();
}

Patch::Ref Patch::add(std::string type, Refs inputs, Attrs attrs, std::string name) {
  return addWithResults(1, std::move(type), std::move(inputs), std::move(attrs), std::move(name))
      .front();
}

Patch::Refs Patch::addWithResults(size_t results, std::string type, Refs inputs, Attrs attrs,
                                  std::string name) {
  return push({std::move(type), std::move(name), std::move(inputs), std::move(attrs), results});
}

Patch::Refs Patch::addGraph(std::shared_ptr<const Graph> graph, Refs arguments,
                            std::string prefix) {
  const size_t results = graph->outputs().size();
  return push({.name = std::move(prefix),
               .inputs = std::move(arguments),
               .results = results,
               .graph = std::move(graph)});
}

Patch& Patch::replace(const Value* old, Ref replacement) {
  replacements_.emplace_back(old, replacement);
  return *this;
}

}  // namespace ceras
