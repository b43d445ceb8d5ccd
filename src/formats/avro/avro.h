// Avro's object container files.
#pragma once

#include "formats/format.h"

namespace culvert::avro {

inline constexpr std::string_view kSignature = "Obj\x01";
/// Holds a field's own name where Avro does not allow it.
inline constexpr const char* kNameProperty = "culvert.name";

std::unique_ptr<InputFormat> MakeInput();

/// `codec` is none, deflate, snappy, zstd or bzip2. Columns must have their StoredType.
OutputFormat MakeOutput(const std::string& codec);
TypePtr StoredType(const TypePtr& type);

}  // namespace culvert::avro
