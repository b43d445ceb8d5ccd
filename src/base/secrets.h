#pragma once

#include <string>
#include <string_view>

namespace culvert {

/// Makes Redact hide `secret` from now on. Messages are written without secrets in the first place; this catches
/// those that a server or library echoes. Secrets of under five characters are left, as they occur in ordinary words.
void RegisterSecret(std::string_view secret);

/// `text` with every registered secret replaced by asterisks.
std::string Redact(std::string text);

}  // namespace culvert
