// The studio over HTTP, for this machine's own browser. cpp-httplib stays in server.cpp.
#pragma once

#include "workbench.hpp"

namespace httplib {
class Server;
}

namespace ceras::studio {

class Server {
 public:
  /// Binds to the loopback address; port 0 takes any free one. Throws Error if it cannot.
  Server(Workbench& workbench, int port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// With the token.
  std::string address() const;
  /// Returns after stop().
  void serve();
  void stop();

 private:
  void addGuard();
  void addRoutes();

  Workbench& workbench_;
  std::unique_ptr<httplib::Server> http_;
  std::string token_;
  int port_;
};

}  // namespace ceras::studio
