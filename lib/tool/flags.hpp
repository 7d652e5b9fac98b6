// What the programs' command lines share. This header is heavy: only their parsers include it.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "pipeline/settings.hpp"
#include "tool/program.hpp"

namespace ceras {

class Flags : public CLI::App {
 public:
  Flags(const std::string& program, const std::string& purpose, const std::string& examples)
      : CLI::App(purpose, program) {
    get_formatter()->column_width(28);
    footer(examples);
    allow_extras();
    set_help_flag("-h,--help", "Print this help");
    add_flag("--version", version_, "Print the version");
  }

  /// A list takes one value each time that its flag is given.
  template <class T>
  CLI::Option* addValue(const std::string& name, T& value, const std::string& kind,
                        const std::string& meaning) {
    return add_option(name, value, meaning)->type_name(kind)->allow_extra_args(false);
  }
  template <class T>
  CLI::Option* addFile(const std::string& name, T& path, const std::string& meaning) {
    return addValue(name, path, "FILE", meaning);
  }

  void addImages(ImageSettings& images) {
    option_defaults()->group("Images, which become (pixel / 255 - mean) / std");
    for (const auto& [name, member, kind, meaning] : ImageSettings::words())
      addValue(std::string("--") + name, images.*member, kind, meaning);
    add_flag("--bgr", images.bgr, "For a model that takes blue first");
  }

  /// An unset variable in a script must not turn a check or an output off.
  void expectPath(const char* flag) const {
    if (count(flag) > 0 && get_option(flag)->as<std::string>().empty())
      fail<UsageError>("{} needs a path, and '' is none", flag);
  }

  /// Returns the answer to --help or --version, or nothing. Throws UsageError; for a stray
  /// argument, with `advice`.
  std::string read(int argc, const char* const* argv, std::string_view advice) {
    try {
      parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return help();
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    refuseExtras(advice);
    return version_ ? get_name() + " " CERAS_VERSION "\n" : "";
  }

 private:
  void refuseExtras(std::string_view advice) const {
    std::vector<std::string> flags;
    for (const CLI::Option* option : get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
      if (option->get_lnames().empty() && !option->get_snames().empty())
        flags.push_back("-" + option->get_snames()[0]);
    }
    const std::vector<std::string> extras = remaining();
    for (const std::string& extra : extras) {
      if (extra.starts_with('-') && extra != "--")
        fail<UsageError>("unknown flag '{}'{}", extra,
                         suggestion(extra.substr(0, extra.find('=')), flags));
    }
    for (const std::string& extra : extras) {
      if (extra != "--") fail<UsageError>("unexpected argument '{}'; {}", extra, advice);
    }
  }

  bool version_ = false;
};

}  // namespace ceras
