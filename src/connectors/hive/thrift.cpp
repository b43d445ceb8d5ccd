#include "connectors/hive/thrift.h"

#include <algorithm>

#include "base/error.h"
#include "base/formatted.h"
#include "io/bytes.h"

namespace culvert::thrift {
namespace {

constexpr int64_t kVersion = 0x8001;
constexpr int64_t kCall = 1;
constexpr int64_t kReply = 2;
constexpr int64_t kUnknownMethod = 1;
constexpr int kMaxDepth = 64;
constexpr int64_t kMaxSize = 256 << 20;
constexpr std::chrono::minutes kAnswerTime{10};  // as Hive's own client waits
constexpr const char* kTransportHint =
    "check that it is a metastore's port, and its hive-site.xml is given; Kerberos and TLS are not supported";

/// 0 for a type that is no number.
size_t WidthOf(Type type) {
  if (type == Type::kBool || type == Type::kByte) return 1;
  if (type == Type::kI64 || type == Type::kDouble) return 8;
  return type == Type::kI32 ? 4 : (type == Type::kI16 ? 2 : 0);
}

void PutBytes(std::string_view bytes, std::string& out) {
  AppendBigEndian(std::ssize(bytes), 4, out);
  out += bytes;
}

int64_t ToNumber(std::string_view bytes) {
  uint64_t number = static_cast<signed char>(bytes[0]) < 0 ? ~uint64_t{0} : 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return static_cast<int64_t>(number);
}

void Put(const Value& value, std::string& out) {
  if (WidthOf(value.type) > 0) return AppendBigEndian(value.number, WidthOf(value.type), out);
  if (value.type == Type::kString) return PutBytes(value.text, out);
  if (value.type == Type::kMap) out += static_cast<char>(value.key_type);
  if (value.type != Type::kStruct) {
    out += static_cast<char>(value.item_type);
    AppendBigEndian(std::ssize(value.items) / (value.type == Type::kMap ? 2 : 1), 4, out);
  }
  for (const Value& item : value.items) {
    if (value.type == Type::kStruct) AppendBigEndian(item.id, 2, out += static_cast<char>(item.type));
    Put(item, out);
  }
  if (value.type == Type::kStruct) out += '\0';
}

}  // namespace

Value Value::Struct(Fields fields) {
  Value made{.type = Type::kStruct};
  for (auto& [field, value] : fields) made.Set(field, std::move(value));
  return made;
}

Value Value::Structs(std::vector<Value> items) {
  return {.type = Type::kList, .item_type = Type::kStruct, .items = std::move(items)};
}

Value Value::Texts(const Strings& texts) {
  Value list{.type = Type::kList, .item_type = Type::kString};
  for (const auto& item : texts) list.items.push_back(Text(item));
  return list;
}

Value Value::TextMap(const std::map<std::string, std::string>& map) {
  Value made{.type = Type::kMap, .key_type = Type::kString, .item_type = Type::kString};
  for (const auto& [key, value] : map) made.items.append_range(std::array{Text(key), Text(value)});
  return made;
}

const Value& Value::operator[](int field) const {
  static const Value unset;
  const auto found = std::ranges::find(items, field, &Value::id);
  return type != Type::kStruct || found == items.end() ? unset : *found;
}

void Value::Set(int field, Value value) {
  std::erase_if(items, [&](const Value& item) { return item.id == field; });
  value.id = field;
  if (value.type != Type::kNone) items.push_back(std::move(value));
}

Strings Value::ToTexts() const { return {std::from_range, items | std::views::transform(&Value::text)}; }

std::map<std::string, std::string> Value::ToTextMap() const {
  std::map<std::string, std::string> map;
  for (size_t i = 0; i + 1 < items.size(); i += 2) map[items[i].text] = items[i + 1].text;
  return map;
}

Client::Client(const Endpoint& endpoint, const std::stop_token& cancel)
    : cancel_(cancel),
      socket_(endpoint.host, endpoint.port, cancel, "check the metastore's address, and that it is up"),
      is_framed_(endpoint.is_framed || !endpoint.password.empty()) {
  if (!endpoint.password.empty()) LogIn(endpoint);
}

void Client::LogIn(const Endpoint& endpoint) {
  constexpr char kStart = 1;
  constexpr char kComplete = 5;
  std::string request;
  PutBytes("PLAIN", request += kStart);
  PutBytes('\0' + endpoint.user + '\0' + endpoint.password, request += kComplete);
  socket_.Send(request);
  deadline_ = Clock::now() + std::chrono::minutes(1);
  const char status = Receive(1)[0];
  const int64_t size = ToNumber(Receive(4));
  if (status < kStart || status > kComplete || size < 0 || size > kMaxSize) ThrowMalformed();
  const std::string message = Receive(size);
  if (status == kComplete) return;
  throw Error(Code::kAccess, Formatted("{} refuses the login: {}", socket_.address(), Excerpt(message, 300)),
              "check the user and the password");
}

std::optional<Value> Client::Call(const std::string& method, Value::Fields arguments) {
  std::string request;
  AppendBigEndian(kVersion << 16 | kCall, 4, request);
  PutBytes(method, request);
  AppendBigEndian(0, 4, request);  // a serial number, which is of no use with one call at a time
  Put(Value::Struct(std::move(arguments)), request);
  if (is_framed_) PutBytes(std::exchange(request, {}), request);
  socket_.Send(request);
  deadline_ = Clock::now() + kAnswerTime;
  if ((TakeNumber(2) & 0xFFFF) != kVersion) ThrowMalformed();
  const bool is_reply = TakeNumber(2) == kReply;
  Take(TakeSize());
  TakeNumber(4);
  Value result = TakeValue(Type::kStruct, 0);
  if (is_reply) return result;
  if (result[2].number == kUnknownMethod) return std::nullopt;
  throw Error(Code::kFailed, Formatted("{} fails at {}: {}", socket_.address(), method, result[1].text),
              "see the metastore's log");
}

std::string Client::Receive(size_t size) {
  while (received_.size() - taken_ < size) {
    received_.erase(0, std::exchange(taken_, 0));
    if (!socket_.Receive(received_, deadline_))
      throw Error(Code::kTransient, Formatted("{} has closed the connection", socket_.address()), kTransportHint);
    if (cancel_.stop_requested() || Clock::now() > deadline_)
      throw Error(Code::kTransient, Formatted("{} does not answer", socket_.address()), kTransportHint);
  }
  return received_.substr(std::exchange(taken_, taken_ + size), size);
}

std::string Client::Take(size_t size) {
  if (!is_framed_) return Receive(size);
  std::string bytes;
  while (bytes.size() < size) {
    if (left_in_frame_ == 0) left_in_frame_ = static_cast<uint32_t>(ToNumber(Receive(4)));
    const size_t part = std::min(left_in_frame_, size - bytes.size());
    bytes += Receive(part);
    left_in_frame_ -= part;
  }
  return bytes;
}

int64_t Client::TakeNumber(size_t size) { return ToNumber(Take(size)); }

size_t Client::TakeSize() {
  const int64_t size = TakeNumber(4);
  if (size < 0 || size > kMaxSize) ThrowMalformed();
  return size;
}

Value Client::TakeValue(Type type, int depth) {
  if (WidthOf(type) > 0) return Value::Number(type, TakeNumber(WidthOf(type)));
  if (type == Type::kString) return Value::Text(Take(TakeSize()));
  if (type < Type::kStruct || type > Type::kList || depth > kMaxDepth) ThrowMalformed();
  const auto take_type = [&] { return static_cast<Type>(TakeNumber(1)); };
  Value value{.type = type};
  if (type == Type::kStruct) {
    for (Type field_type = take_type(); field_type != Type::kNone; field_type = take_type()) {
      const auto field = static_cast<int>(TakeNumber(2));
      value.Set(field, TakeValue(field_type, depth + 1));
    }
    return value;
  }
  if (type == Type::kMap) value.key_type = take_type();
  value.item_type = take_type();
  for (size_t left = TakeSize(); left > 0; --left) {
    if (type == Type::kMap) value.items.push_back(TakeValue(value.key_type, depth + 1));
    value.items.push_back(TakeValue(value.item_type, depth + 1));
  }
  return value;
}

void Client::ThrowMalformed() const {
  throw Error(Code::kJob, Formatted("{} does not speak Thrift's binary protocol", socket_.address()), kTransportHint);
}

}  // namespace culvert::thrift
