#include "server.hpp"

#include <array>
#include <thread>

#include <httplib.h>
#include <unistd.h>

#include "report/html/page.hpp"
#include "support/abridge.hpp"
#include "support/text.hpp"

namespace ceras {

EmbeddedFiles studioFiles();

namespace studio {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr uint64_t kRequestLimit = uint64_t{4} << 20U;

std::string randomToken() {
  std::array<uint64_t, 2> bits{};
  if (::getentropy(bits.data(), sizeof bits) != 0) fail("the system gives no random numbers");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

/// Takes the same time wherever the two differ.
bool sameSecret(std::string_view a, std::string_view b) {
  unsigned difference = a.size() == b.size() ? 0 : 1;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

/// Any port passes, so that `ssh -L` works; a name that an attacker's DNS serves does not.
bool isLoopback(const std::string& host) {
  const size_t colon = std::min(host.find(':'), host.size());
  const std::string name = host.substr(0, colon);
  return (name == kLoopback || name == "localhost") &&
         host.find_first_not_of("0123456789", colon + 1) == std::string::npos;
}

/// Through a provider, since the library would spend seconds on compressing a plain body.
void send(httplib::Response& response, const std::shared_ptr<const InputFile>& contents,
          const char* type, const std::shared_ptr<const void>& keep = {}) {
  response.set_content_provider(
      contents->text().size(), type,
      [contents, keep](size_t offset, size_t length, httplib::DataSink& sink) {
        const size_t size = contents->text().size();
        return offset < size &&
               sink.write(contents->text().data() + offset, std::min(length, size - offset));
      });
}

/// The library applies these to any answer, and takes their numbers on trust.
httplib::Ranges& rangesOf(const httplib::Request& request) {
  return const_cast<httplib::Request&>(request).ranges;
}

void refuse(httplib::Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(message, "text/plain; charset=utf-8");
}

/// All of `contents`, or the part that the request's one range asks for.
void sendPart(const httplib::Request& request, httplib::Response& response,
              const std::shared_ptr<const InputFile>& contents, const char* type,
              const std::shared_ptr<const void>& keep = {}) {
  httplib::Ranges asked;
  if (request.method != "GET" || request.has_header("If-Range") ||
      !httplib::detail::parse_range_header(request.get_header_value("Range"), asked) ||
      asked.size() != 1)
    return send(response, contents, type, keep);
  const ssize_t size = std::ssize(contents->text());
  const auto [from, to] = asked[0];  // Either is -1 if omitted, and `to` alone counts from the end.
  const ssize_t first = from >= 0 ? from : std::max<ssize_t>(size - to, 0);
  if (first >= size) {
    response.set_header("Content-Range", fmt::format("bytes */{}", size));
    return refuse(response, 416, "The range lies past the end.");
  }
  rangesOf(request) = {{first, from >= 0 && to >= 0 ? std::min(to, size - 1) : size - 1}};
  send(response, contents, type, keep);
}

uint64_t lengthOf(const httplib::Request& request) {
  return std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
}

}  // namespace

Server::Server(Workbench& workbench, int port)
    : workbench_(workbench),
      http_(std::make_unique<httplib::Server>()),
      token_(randomToken()),
      port_(port) {
  // The library's default would share the port with whoever else asks for it.
  http_->set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // One request a connection, so that the body of a refused one is never read as the next.
  http_->set_keep_alive_max_count(1);
  http_->set_keep_alive_timeout(1);
  http_->set_default_headers({{"Cache-Control", "no-store"},
                              {"Content-Security-Policy", "frame-ancestors 'none'"},
                              {"Cross-Origin-Resource-Policy", "same-origin"},
                              {"X-Content-Type-Options", "nosniff"}});
  addGuard();
  addRoutes();
  if (port == 0) port_ = http_->bind_to_any_port(kLoopback);
  if (port == 0 ? port_ < 0 : !http_->bind_to_port(kLoopback, port))
    fail("cannot listen on port {}; choose another with --port", port);
}

Server::~Server() = default;

std::string Server::address() const {
  return fmt::format("http://{}:{}/?token={}", kLoopback, port_, token_);
}

void Server::serve() { http_->listen_after_bind(); }

void Server::stop() {
  while (!http_->is_running()) std::this_thread::yield();
  workbench_.cancel();
  http_->stop();
}

void Server::addGuard() {
  http_->set_pre_routing_handler([this](const httplib::Request& request,
                                        httplib::Response& response) {
    rangesOf(request).clear();
    const bool bodiless = request.method == "GET" || request.method == "HEAD";
    const std::string host = request.get_header_value("Host");
    const std::string token = request.has_param("token")
                                  ? request.get_param_value("token")
                                  : request.get_header_value("X-Ceras-Token");
    const uint64_t limit = request.path == "/api/upload" ? kUploadLimit : kRequestLimit;
    if (!isLoopback(host)) {
      refuse(response, 403, "This server answers only as 127.0.0.1 or localhost.");
    } else if (request.has_header("Origin") &&
               request.get_header_value("Origin") != "http://" + host) {
      refuse(response, 403, "This server answers only its own page.");
    } else if (!sameSecret(token, token_)) {
      refuse(response, 403, "Open the address that ceras-studio printed, with its token.");
    } else if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
               (!bodiless && !request.has_header("Content-Length"))) {
      refuse(response, 411, "A request must state its length, and may not be encoded.");
    } else if (lengthOf(request) > limit) {
      refuse(response, 413, fmt::format("This request is limited to {} MiB.", limit >> 20U));
    } else {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    return httplib::Server::HandlerResponse::Handled;
  });
}

void Server::addRoutes() {
  using httplib::Request;
  using httplib::Response;
  const auto guarded = [this](Response& response, const std::function<void()>& action) {
    try {
      action();
    } catch (const std::exception& error) {
      refuse(response, 400, abridged(printable(workbench_.tidied(error.what()), true)));
    }
  };
  const auto page =
      InputFile::fromMemory(html::pageOf("studio.js", workbench_.catalogue(), studioFiles()));
  http_->Get("/", [page](const Request& request, Response& response) {
    sendPart(request, response, page, "text/html");
  });
  http_->Post("/api/([a-z]{1,16})", [=, this](const Request& request, Response& response) {
    guarded(response, [&] {
      send(response,
           InputFile::fromMemory(jsonLine(workbench_.perform(request.matches[1], request.body))),
           "application/json");
    });
  });
  http_->Put("/api/upload", [=, this](const Request& request, Response& response,
                                      const httplib::ContentReader& read) {
    guarded(response, [&] {
      workbench_.receive(request.get_param_value("folder"), request.get_param_value("name"),
                         lengthOf(request), [&](OutputFile& file) {
                           const auto write = [&](const char* bytes, size_t count) {
                             file.write({bytes, count});
                             return true;
                           };
                           if (!read(write)) fail("the upload was cut short");
                         });
      response.set_content("{}", "application/json");
    });
  });
  http_->Get("/api/file", [=, this](const Request& request, Response& response) {
    guarded(response, [&] {
      const StoredFile file = workbench_.exported(request.get_param_value("id"));
      sendPart(request, response, InputFile::open(file.path), "application/octet-stream",
               file.folder);
      response.set_header("Content-Disposition", "attachment");
    });
  });
}

}  // namespace studio
}  // namespace ceras
