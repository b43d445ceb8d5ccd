#pragma once

#include <string>
#include <string_view>

namespace culvert::mysql {

/// The text that the server prints for a JSON document in its stored form.
std::string JsonText(std::string_view document);

}  // namespace culvert::mysql
