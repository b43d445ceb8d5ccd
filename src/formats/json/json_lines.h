#pragma once

#include "formats/text_decoder.h"

namespace culvert::json_lines {

/// One object to a line; with a declared schema, also an array with a value for each column. A file that is one array
/// of objects, or objects laid out over several lines, is read too.
std::unique_ptr<InputFormat> MakeInput(TextSettings settings);

/// For formats that are turned into JSON objects to be read: each ends in kRecordEnd and starts on its own first line,
/// and its strings are text whose type is yet to be found.
std::unique_ptr<InputFormat> MakeConvertedInput(TextSettings settings,
                                                std::function<std::unique_ptr<ByteSource>(const FileInput&)> convert);

/// Valid JSON never holds this character.
inline constexpr char kRecordEnd = '\x1E';

/// The items of an array, or values that follow one another, each ended by kRecordEnd. Line breaks stay.
std::unique_ptr<ByteSource> SeparateValues(std::unique_ptr<ByteSource> json);

OutputFormat MakeOutput();

/// The same objects as the items of one JSON array.
OutputFormat MakeArrayOutput();

}  // namespace culvert::json_lines
