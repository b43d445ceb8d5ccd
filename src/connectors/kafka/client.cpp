#include "connectors/kafka/client.h"

#include <array>

#include "base/formatted.h"
#include "base/log.h"
#include "base/stopping.h"

namespace culvert::kafka {
namespace {

Code KindOf(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return Code::kAccess;
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR__INVALID_ARG:
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
    case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_INVALID_GROUP_ID:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
      return Code::kFailed;
    default:
      return Code::kTransient;
  }
}

const char* HintFor(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
      return "check the user, the password and sasl.mechanism";
    case RD_KAFKA_RESP_ERR__SSL:
      return "check ssl.ca.location or the trust store, and that the broker's certificate has its name";
    case RD_KAFKA_RESP_ERR__TRANSPORT:
      return "check the address, the broker's advertised.listeners, and security.protocol";
    case RD_KAFKA_RESP_ERR__FENCED:
      return "another process has taken this run over, or a transaction outlasted transaction.timeout.ms";
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return "allow the ids that start with transaction_prefix, or set semantics = AT_LEAST_ONCE";
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return "the group has members; give this job a group of its own";
    default:
      return "";
  }
}

void OnLog(const rd_kafka_t* /*handle*/, int /*level*/, const char* facility, const char* text) {
  LogDebug("librdkafka {}: {}", facility, text);
}

}  // namespace

Client::Client(const Access& access, rd_kafka_type_t type, Properties defaults, std::stop_token cancel)
    : access_(access), cancel_(std::move(cancel)) {
  defaults.insert({{"bootstrap.servers", access.servers},
                   {"client.id", "culvert"},
                   {"enable.metrics.push", "false"},
                   {"sasl.kerberos.min.time.before.relogin", "0"},  // else it passes properties to a shell
                   {"socket.keepalive.enable", "true"},
                   {"retry.backoff.ms", "10"},
                   {"reconnect.backoff.max.ms", "1000"}});
  Properties all = access.WithStores();
  all.merge(defaults);
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> problem{};
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem.data(), problem.size()) != RD_KAFKA_CONF_OK)
      throw Error(Code::kJob, problem.data());
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), OnLog);
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf.get(), OnDelivery);
  rd_kafka_conf_t* given = conf.release();
  handle_.reset(rd_kafka_new(type, given, problem.data(), problem.size()));
  if (handle_ != nullptr) return;
  rd_kafka_conf_destroy(given);
  throw Error(Code::kJob, Formatted("cannot set up the Kafka client: {}", problem.data()));
}

Client::~Client() {
  if (rd_kafka_type(handle()) != RD_KAFKA_PRODUCER) return;
  rd_kafka_purge(handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(handle(), 0);
}

void Client::OnError(rd_kafka_t* /*handle*/, int number, const char* reason, void* self) {
  auto& client = *static_cast<Client*>(self);
  const auto code = static_cast<rd_kafka_resp_err_t>(number);
  const std::scoped_lock lock(client.mutex_);
  const std::string_view text = reason;
  const bool was_cut_off = text.contains("ransport failure") || text.contains("Disconnected");
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    client.are_all_down_ = true;
  } else if (client.has_answer_ || KindOf(client.last_fault_.code) != Code::kAccess) {  // that says the most
    client.last_fault_ = {was_cut_off ? RD_KAFKA_RESP_ERR__TRANSPORT : code, reason};
  }
}

void Client::OnDelivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* self) {
  auto& client = *static_cast<Client*>(self);
  const std::scoped_lock lock(client.mutex_);
  if (client.undelivered_.code == RD_KAFKA_RESP_ERR_NO_ERROR)
    client.undelivered_ = {message->err, rd_kafka_topic_name(message->rkt)};
}

TopicHandle Client::OpenTopic(const std::string& name) const {
  TopicHandle topic(rd_kafka_topic_new(handle(), name.c_str(), nullptr));
  if (topic == nullptr) throw Failure(Formatted("open topic '{}'", name), rd_kafka_last_error());
  return topic;
}

Error Client::Failure(std::string_view doing, rd_kafka_resp_err_t code, const char* detail) const {
  const bool has_detail = detail != nullptr && *detail != '\0';
  return {
      KindOf(code),
      Formatted("cannot {} in Kafka at {}: {}", doing, access_.servers, has_detail ? detail : rd_kafka_err2str(code)),
      HintFor(code)};
}

void Client::Check(std::string_view doing) const {
  ThrowIfStopped(cancel_);
  rd_kafka_poll(handle(), 0);
  std::array<char, 512> fatal{};
  if (const auto code = rd_kafka_fatal_error(handle(), fatal.data(), fatal.size()); code != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw Failure(doing, code, fatal.data());
  const std::scoped_lock lock(mutex_);
  if (undelivered_.code != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw Failure(Formatted("write to topic '{}'", undelivered_.text), undelivered_.code);
  if (has_answer_ || !are_all_down_) return;
  const bool has_fault = last_fault_.code != RD_KAFKA_RESP_ERR_NO_ERROR;
  throw Failure(doing, has_fault ? last_fault_.code : RD_KAFKA_RESP_ERR__TRANSPORT, last_fault_.text.c_str());
}

void Client::Check(std::string_view doing, Clock::time_point deadline) const {
  Check(doing);
  if (Clock::now() < deadline) return;
  const std::scoped_lock lock(mutex_);
  const std::string detail =
      "it did not answer in time" + (last_fault_.text.empty() ? "" : "; the last fault was " + last_fault_.text);
  throw Error(Code::kTransient, Failure(doing, RD_KAFKA_RESP_ERR__TIMED_OUT, detail.c_str()).what(),
              "check the brokers, or raise timeout_ms");
}

}  // namespace culvert::kafka
