#pragma once

#include <bit>
#include <cstring>

#include "connectors/postgres/client.h"

namespace culvert::postgres {

/// Starts a binary COPY of the selection. With `native_values`, infinite dates and NaN decimals pass.
std::unique_ptr<sql::RowStream> CopyOut(Client& client, const TableSchema& table, const sql::Selection& selection,
                                        bool native_values);

/// Copies batches with the table's columns into `quoted_name`: in binary if every column allows it, else as text.
void CopyIn(Client& client, const std::string& quoted_name, const TableSchema& table, std::span<const Batch> batches);

/// Values as the server's input functions take them. With `is_array`, JSON arrays become array literals.
TextColumn ToServerText(const arrow::Array& values, bool is_array);

inline constexpr std::string_view kCopyHeader{"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0", 19};
inline constexpr uint16_t kNumericNegative = 0x4000;
inline constexpr uint16_t kNumericNan = 0xC000;

template <typename T>
T ReadBigEndian(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return std::endian::native == std::endian::big ? value : std::byteswap(value);
}

template <typename T>
char* PutBigEndian(T value, char* out) {
  if constexpr (std::endian::native != std::endian::big) value = std::byteswap(value);
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

}  // namespace culvert::postgres
