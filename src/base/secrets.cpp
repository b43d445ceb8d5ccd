#include "base/secrets.h"

#include <mutex>
#include <set>

#include "base/text.h"

namespace culvert {
namespace {

constexpr size_t kShortestSecret = 5;
std::mutex secrets_mutex;

std::set<std::string, std::greater<>>& Secrets() {  // descending, so that a secret goes before its own prefix
  static std::set<std::string, std::greater<>> secrets;
  return secrets;
}

}  // namespace

void RegisterSecret(std::string_view secret) {
  if (secret.size() < kShortestSecret) return;
  const std::scoped_lock lock(secrets_mutex);
  Secrets().emplace(secret);
}

std::string Redact(std::string text) {
  const std::scoped_lock lock(secrets_mutex);
  for (const auto& secret : Secrets()) text = ReplaceAll(text, secret, "***");
  return text;
}

}  // namespace culvert
