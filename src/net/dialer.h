#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/executor.h"
#include "base/result.h"
#include "net/address.h"

namespace keysieve {

// The server's certificate and name are always verified. The strings are files.
struct TlsOptions {
  bool enabled = false;
  std::string ca;  // If empty, the system's authorities.
  std::string cert;
  std::string key;

  bool operator==(const TlsOptions&) const = default;
};

// An outgoing connection. Use it only on its dialer's thread.
class Stream {
 public:
  struct Handlers {
    std::function<void(std::string_view)> on_data;
    std::function<void(const std::string& reason)> on_end;
  };

  virtual ~Stream() = default;
  // May be called before the connection is made. Writes of one turn of the loop leave together.
  virtual void Write(std::string_view bytes) = 0;
  // No handler is called after this.
  virtual void Close() = 0;
};

// An event loop, on a thread of its own, for outgoing connections.
class Dialer final : public Executor {
 public:
  static Result<std::unique_ptr<Dialer>> Start(const TlsOptions& tls);
  ~Dialer() override;

  void Post(std::function<void()> task) override;
  // Ends the thread, and drops the tasks that have not run.
  void Stop();

  // These are for its own thread. There is one repeating task.
  void Repeat(Duration period, std::function<void()> task);
  std::shared_ptr<Stream> Dial(const Address& address, Stream::Handlers handlers);

 private:
  struct Parts;
  Dialer();

  const std::unique_ptr<Parts> parts_;
};

}  // namespace keysieve
