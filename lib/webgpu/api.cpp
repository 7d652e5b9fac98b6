#include "webgpu/api.hpp"

#include <dlfcn.h>

#include "support/text.hpp"

namespace ceras::webgpu {
namespace {

/// By the usual search, and else where the build found it.
void* openLibrary() {
  const std::string path = CERAS_WGPU_LIBRARY;
  void* library = ::dlopen(path.substr(path.rfind('/') + 1).c_str(), RTLD_NOW);
  if (!library) library = ::dlopen(path.c_str(), RTLD_NOW);
  if (!library)
    fail("cannot load wgpu-native ({}); 'scripts/webgpu' in the source folder installs it",
         ::dlerror());
  return library;
}

void* symbolIn(void* library, const char* name) {
  void* symbol = ::dlsym(library, name);
  if (!symbol) fail("this wgpu-native has no {}; version 27 is needed", name);
  return symbol;
}

}  // namespace

const Api& wgpu() {
  static void* const library = openLibrary();
#define CERAS_LOAD(name) reinterpret_cast<decltype(&wgpu##name)>(symbolIn(library, "wgpu" #name)),
  static const Api api{CERAS_WGPU_FUNCTIONS(CERAS_LOAD)};
#undef CERAS_LOAD
  return api;
}

}  // namespace ceras::webgpu
