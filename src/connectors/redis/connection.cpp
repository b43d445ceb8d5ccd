#include "connectors/redis/connection.h"

#include <algorithm>
#include <charconv>

#include "base/formatted.h"

namespace culvert::redis {

const redisReply& ItemOf(const redisReply& reply, size_t index) {
  if (IsError(reply)) throw ToError(reply);
  if (index >= reply.elements) throw Error(Code::kFailed, "the server's reply is not of the form that Redis gives");
  return *reply.element[index];
}

Error ToError(const redisReply& reply) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return IsError(reply, start); });
  };
  const std::string message = "Redis answered: " + Excerpt(TextOf(reply), 300);
  if (is_one_of(
          {"NOAUTH", "WRONGPASS", "NOPERM", "ERR invalid password", "ERR Invalid password", "ERR AUTH", "DENIED"}))
    return {Code::kAccess, message, "check the user, the password and the user's rights"};
  const bool is_passing = is_one_of({"LOADING", "BUSY", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "READONLY", "OOM",
                                     "NOREPLICAS", "MISCONF", "MOVED", "ASK", "ERR max number of clients"});
  return {is_passing ? Code::kTransient : Code::kFailed, message};
}

Reply Checked(Reply reply) {
  if (IsError(*reply)) throw ToError(*reply);
  return reply;
}

void Commands::AddHeader(char kind, size_t number) {
  std::array<char, 24> header{kind};
  char* end = std::to_chars(header.data() + 1, header.data() + header.size() - 2, number).ptr;
  end[0] = '\r';
  end[1] = '\n';
  bytes_.append(header.data(), end + 2 - header.data());
}

void Commands::Add(std::string_view argument) {
  AddHeader('$', argument.size());
  bytes_.append(argument).append("\r\n");
}

void Commands::Begin(std::string_view name, std::string_view key, size_t more, int64_t tag) {
  const size_t begin = bytes_.size();
  AddHeader('*', more + 2);
  Add(name);
  Add(key);
  entries_.push_back({begin, bytes_.size() - key.size() - 2, key.size(), tag});
}

void Commands::Add(std::string_view name, std::string_view key, std::initializer_list<std::string_view> more,
                   int64_t tag) {
  Begin(name, key, more.size(), tag);
  for (const std::string_view argument : more) Add(argument);
}

void Commands::Clear() {
  bytes_.clear();
  entries_.clear();
}

std::string_view Commands::BytesOf(size_t index) const {
  const size_t begin = entries_[index].begin;
  return bytes().substr(begin, (index + 1 < size() ? entries_[index + 1].begin : bytes_.size()) - begin);
}

Connection::Connection(const Endpoint& endpoint, const std::string& address, const std::stop_token& cancel)
    : longest_silence_(endpoint.longest_silence) {
  const auto [host, port] = SplitAddress(address);
  tcp_ = std::make_unique<tcp::TcpClient>(host, port, cancel, "check that Redis runs there");
  if (endpoint.tls)
    tls_ = std::make_unique<tcp::TlsSession>(*tcp_, host, *endpoint.tls, Clock::now() + longest_silence_);
  if (!endpoint.user.empty()) {
    Checked(Ask("AUTH", endpoint.user, {endpoint.password}));
  } else if (!endpoint.password.empty()) {
    Checked(Ask("AUTH", endpoint.password));
  }
  if (endpoint.database != 0) Checked(Ask("SELECT", std::to_string(endpoint.database)));
}

void Connection::Send(std::string_view bytes) {
  if (tls_ != nullptr) {
    tls_->Send(bytes);
  } else {
    tcp_->Send(bytes);
  }
}

Reply Connection::Receive() {
  constexpr size_t kFeedBytes = 8192;  // hiredis moves all that it has not read after each kilobyte
  for (;;) {
    void* reply = nullptr;
    if (redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) {
      throw Error(Code::kFailed, Formatted("{} does not answer as Redis does: {}", tcp_->address(), reader_->errstr),
                  "check the port, and whether it needs TLS");
    }
    if (reply != nullptr) return Reply(static_cast<redisReply*>(reply));
    if (fed_ == received_.size()) {
      received_.clear();
      fed_ = 0;
      const Clock::time_point deadline = Clock::now() + longest_silence_;
      const auto size = tls_ != nullptr ? tls_->Receive(received_, deadline) : tcp_->Receive(received_, deadline);
      if (!size) throw Error(Code::kTransient, Formatted("{} closed the connection", tcp_->address()));
      if (*size == 0)
        throw Error(Code::kTransient, Formatted("{} was silent for {} ms", tcp_->address(), longest_silence_.count()));
    }
    const size_t size = std::min(received_.size() - fed_, kFeedBytes);
    redisReaderFeed(reader_.get(), received_.data() + fed_, size);
    fed_ += size;
  }
}

Reply Connection::Ask(std::string_view name, std::string_view first, std::initializer_list<std::string_view> more) {
  Commands command;
  command.Add(name, first, more);
  Send(command.bytes());
  return Receive();
}

}  // namespace culvert::redis
