#include "formats/excel/compound_file.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "io/bytes.h"

namespace culvert::excel {
namespace {

constexpr uint64_t kFirstSpecialSector = 0xFFFF'FFFA;
constexpr size_t kEntryBytes = 128;
constexpr size_t kSmallSectorBytes = 64;

/// Sectors of one size, and the table that says which follows which.
struct Sectors {
  std::string_view bytes;
  size_t size;
  std::string table;

  std::string_view At(uint64_t index) const {
    if (index * size >= bytes.size()) ThrowDamaged("the file ends too soon");
    return bytes.substr(index * size, size);
  }

  void Append(uint64_t index, std::string& out) const {
    if (out.append(At(index)).size() > bytes.size()) ThrowDamaged("the sectors of this workbook form a loop");
  }

  std::string Chain(uint64_t first) const {
    std::string chain;
    for (uint64_t index = first; index < kFirstSpecialSector; index = NumberAt(table, index * 4, 4))
      Append(index, chain);
    return chain;
  }
};

/// The header lists the table's first 109 sectors, and a chain of further sectors lists the rest.
void ReadTable(std::string_view file, Sectors& sectors) {
  std::string list(file.substr(76, 109 * 4));
  for (uint64_t next = NumberAt(file, 68, 4); next < kFirstSpecialSector; list.resize(list.size() - 4)) {
    if (sectors.At(next).size() < sectors.size) ThrowDamaged("the file ends too soon");
    sectors.Append(next, list);
    next = NumberAt(list, list.size() - 4, 4);
  }
  for (uint64_t i = 0; i < NumberAt(file, 44, 4); ++i) sectors.Append(NumberAt(list, i * 4, 4), sectors.table);
}

}  // namespace

uint64_t NumberAt(std::string_view bytes, size_t offset, size_t size) {
  if (offset + size > bytes.size()) ThrowDamaged("a part of this workbook ends too soon");
  uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, size);
  return value;
}

std::optional<std::string> ReadCompoundStream(std::string_view file, std::string_view name) {
  const size_t sector_bytes = NumberAt(file, 30, 2) == 12 ? 4096 : 512;
  if (file.size() < sector_bytes) ThrowDamaged("the file ends too soon");
  Sectors large{file.substr(sector_bytes), sector_bytes};
  ReadTable(file, large);
  const std::string directory = large.Chain(NumberAt(file, 48, 4));
  for (size_t at = 0; at + kEntryBytes <= directory.size(); at += kEntryBytes) {
    std::string entry_name = directory.substr(at, std::min<size_t>(NumberAt(directory, at + 64, 2), 64));
    std::erase(entry_name, '\0');
    if (!EqualsIgnoreCase(entry_name, name)) continue;
    const uint64_t first = NumberAt(directory, at + 116, 4);
    const uint64_t size = NumberAt(directory, at + 120, 4);
    std::string stream = size >= NumberAt(file, 56, 4) ? large.Chain(first)
                                                       : Sectors{large.Chain(NumberAt(directory, 116, 4)),
                                                                 kSmallSectorBytes, large.Chain(NumberAt(file, 60, 4))}
                                                             .Chain(first);
    if (stream.size() < size) ThrowDamaged("the file ends too soon");
    stream.resize(size);
    return stream;
  }
  return std::nullopt;
}

}  // namespace culvert::excel
