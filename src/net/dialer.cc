#include "net/dialer.h"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <optional>
#include <thread>

#include "base/text.h"

namespace keysieve {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

class SocketStream final : public Stream, public std::enable_shared_from_this<SocketStream> {
 public:
  SocketStream(asio::io_context& io, Handlers handlers)
      : handlers_(std::move(handlers)), resolver_(io), socket_(io) {}

  void Connect(const Address& address, asio::ssl::context* context) {
    if (context != nullptr) {
      SSL* ssl = tls_.emplace(socket_, *context).native_handle();
      const char* host = address.host.c_str();
      if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) != 1) {
        SSL_set1_host(ssl, host);
        SSL_set_tlsext_host_name(ssl, host);
      }
    }
    resolver_.async_resolve(
        address.host, std::to_string(address.port),
        [self = shared_from_this()](const error_code& error, const auto& endpoints) {
          if (self->Ended(error)) return;
          asio::async_connect(self->socket_, endpoints,
                              [self](const error_code& failure, const tcp::endpoint&) {
                                if (!self->Ended(failure)) self->OnConnected();
                              });
        });
  }

  void Write(std::string_view bytes) override {
    queued_ += bytes;
    if (std::exchange(busy_, true)) return;
    asio::post(socket_.get_executor(), [self = shared_from_this()] { self->Flush(); });
  }

  void Close() override {
    closed_ = true;
    resolver_.cancel();
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  using Done = std::function<void(const error_code&, size_t)>;

  bool Ended(const error_code& error) {
    if (!error || closed_) return closed_;
    Close();
    const long verdict = tls_ ? SSL_get_verify_result(tls_->native_handle()) : X509_V_OK;
    handlers_.on_end(verdict == X509_V_OK ? error.message()
                                          : Cat("its certificate is not trusted: ",
                                                X509_verify_cert_error_string(verdict)));
    return true;
  }

  void OnConnected() {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    const auto begin = [self = shared_from_this()](const error_code& error) {
      if (self->Ended(error)) return;
      self->Flush();
      self->Read();
    };
    tls_ ? tls_->async_handshake(asio::ssl::stream_base::client, begin) : begin({});
  }

  void Flush() {
    busy_ = !queued_.empty();
    if (!busy_ || closed_) return;
    sending_ = std::exchange(queued_, {});
    const Done done = [self = shared_from_this()](const error_code& error, size_t) {
      if (!self->Ended(error)) self->Flush();
    };
    tls_ ? asio::async_write(*tls_, asio::buffer(sending_), done)
         : asio::async_write(socket_, asio::buffer(sending_), done);
  }

  void Read() {
    const Done done = [self = shared_from_this()](const error_code& error, size_t bytes) {
      if (self->Ended(error)) return;
      self->handlers_.on_data({self->input_.data(), bytes});
      if (!self->closed_) self->Read();
    };
    tls_ ? tls_->async_read_some(asio::buffer(input_), done)
         : socket_.async_read_some(asio::buffer(input_), done);
  }

  const Handlers handlers_;
  tcp::resolver resolver_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::array<char, 64 << 10> input_{};
  std::string queued_;
  std::string sending_;
  bool busy_ = true;  // Connecting or writing.
  bool closed_ = false;
};

}  // namespace

struct Dialer::Parts {
  std::optional<asio::ssl::context> tls;
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{io.get_executor()};
  asio::steady_timer timer{io};
  std::thread thread;
};

Dialer::Dialer() : parts_(std::make_unique<Parts>()) {}
Dialer::~Dialer() { Stop(); }

Result<std::unique_ptr<Dialer>> Dialer::Start(const TlsOptions& tls) {
  std::unique_ptr<Dialer> dialer(new Dialer());
  Parts& parts = *dialer->parts_;
  if (tls.enabled) {
    try {
      asio::ssl::context& context = parts.tls.emplace(asio::ssl::context::tls_client);
      context.set_verify_mode(asio::ssl::verify_peer);
      tls.ca.empty() ? context.set_default_verify_paths() : context.load_verify_file(tls.ca);
      if (!tls.cert.empty()) {
        context.use_certificate_chain_file(tls.cert);
        context.use_private_key_file(tls.key.empty() ? tls.cert : tls.key, asio::ssl::context::pem);
      }
    } catch (const boost::system::system_error& error) {
      return Error{
          Cat("tls_ca, tls_cert and tls_key must be PEM files, with the key that of the "
              "certificate (",
              error.what(), ")")};
    }
  }
  parts.thread = std::thread([&parts] { parts.io.run(); });
  return dialer;
}

void Dialer::Post(std::function<void()> task) { asio::post(parts_->io, std::move(task)); }

void Dialer::Stop() {
  parts_->io.stop();
  if (parts_->thread.joinable()) parts_->thread.join();
}

void Dialer::Repeat(Duration period, std::function<void()> task) {
  parts_->timer.expires_after(period);
  parts_->timer.async_wait([this, period, task = std::move(task)](const error_code&) mutable {
    task();
    Repeat(period, std::move(task));
  });
}

std::shared_ptr<Stream> Dialer::Dial(const Address& address, Stream::Handlers handlers) {
  auto stream = std::make_shared<SocketStream>(parts_->io, std::move(handlers));
  stream->Connect(address, parts_->tls ? &*parts_->tls : nullptr);
  return stream;
}

}  // namespace keysieve
