#pragma once

#include <hiredis/hiredis.h>

#include <span>

#include "connectors/redis/endpoint.h"
#include "io/tls_session.h"

namespace culvert::redis {

struct FreeReply {
  void operator()(redisReply* reply) const { freeReplyObject(reply); }
};
using Reply = std::unique_ptr<redisReply, FreeReply>;

inline std::string_view TextOf(const redisReply& reply) { return {reply.str, reply.len}; }
inline std::span<redisReply* const> ItemsOf(const redisReply& reply) { return {reply.element, reply.elements}; }
inline bool IsError(const redisReply& reply, std::string_view start = {}) {
  return reply.type == REDIS_REPLY_ERROR && TextOf(reply).starts_with(start);
}
/// Kvrocks puts other words in front.
inline bool IsWrongType(const redisReply& reply) { return IsError(reply) && TextOf(reply).contains("WRONGTYPE"); }
/// Throws if the reply is not an array of at least that many items.
const redisReply& ItemOf(const redisReply& reply, size_t index);

/// What an error reply means.
Error ToError(const redisReply& reply);

/// Commands as they travel.
class Commands {
 public:
  struct Entry {
    size_t begin;
    size_t key;  ///< The place of the first argument, by which a cluster deals the command out.
    size_t key_size;
    int64_t tag;  ///< The caller's own.
  };

  /// Starts a command of `more` arguments after its first, which must then be added.
  void Begin(std::string_view name, std::string_view key, size_t more, int64_t tag = 0);
  void Add(std::string_view argument);
  /// A whole command.
  void Add(std::string_view name, std::string_view key, std::initializer_list<std::string_view> more, int64_t tag = 0);
  void Clear();

  size_t size() const { return entries_.size(); }
  std::string_view bytes() const { return bytes_; }
  std::string_view BytesOf(size_t index) const;
  std::string_view KeyOf(size_t index) const { return bytes().substr(entries_[index].key, entries_[index].key_size); }
  int64_t TagOf(size_t index) const { return entries_[index].tag; }

 private:
  void AddHeader(char kind, size_t number);

  std::string bytes_;
  std::vector<Entry> entries_;
};

/// A connection that has logged in. hiredis reads its replies; the socket is ours, so that a wait can be cancelled.
class Connection {
 public:
  Connection(const Endpoint& endpoint, const std::string& address, const std::stop_token& cancel);

  void Send(std::string_view bytes);
  /// The next reply, which may be an error.
  Reply Receive();
  Reply Ask(std::string_view name, std::string_view first, std::initializer_list<std::string_view> more = {});

 private:
  Milliseconds longest_silence_;
  std::unique_ptr<tcp::TcpClient> tcp_;
  std::unique_ptr<tcp::TlsSession> tls_;
  std::unique_ptr<redisReader, decltype(&redisReaderFree)> reader_{redisReaderCreate(), redisReaderFree};
  std::string received_;
  size_t fed_ = 0;
};

/// Returns the reply, or throws it if it is an error.
Reply Checked(Reply reply);

}  // namespace culvert::redis
