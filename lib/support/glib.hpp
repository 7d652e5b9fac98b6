#pragma once

#include <string>

#include <glib.h>

namespace ceras {

/// Copies, and frees, text that GLib has made.
inline std::string takeText(gchar* text) {
  std::string copy = text ? text : "";
  g_free(text);
  return copy;
}

}  // namespace ceras
