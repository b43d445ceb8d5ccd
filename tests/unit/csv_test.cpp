#include <gtest/gtest.h>

#include <random>
#include <set>

#include "formats/csv/tokenizer.h"

namespace culvert::csv {
namespace {

// Files are cut by WholeRecords and read by the Tokenizer, so the two must agree on any text, however broken.
TEST(Csv, CutsFallOnlyBetweenRecords) {
  constexpr std::string_view kAlphabet = "aaa,,\"\"\n\r";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must replay
  size_t cuts = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string padded(random() % 40, ' ');
    for (char& c : padded) c = kAlphabet[random() % kAlphabet.size()];
    const size_t size = padded.size();
    padded.append(16, '\n');
    const std::string_view text(padded.data(), size);
    std::set<size_t> starts{0};
    std::vector<Cell> fields;
    int64_t line = 1;
    for (Tokenizer tokenizer(text, ','); !tokenizer.done(); starts.insert(tokenizer.position() - text.data())) {
      tokenizer.ReadRecord(fields, line);
    }
    for (size_t length = 0; length <= size; ++length) {
      const size_t cut = WholeRecords(text.substr(0, length), ',');
      ASSERT_TRUE(starts.contains(cut)) << testing::PrintToString(text) << " cut at " << cut << " of " << length;
      cuts += cut > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(cuts, 100'000);
}

}  // namespace
}  // namespace culvert::csv
