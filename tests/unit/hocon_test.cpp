#include "job/hocon.h"

#include <gtest/gtest.h>
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // RapidCheck uses std::aligned_storage
#include <rapidcheck.h>
#pragma GCC diagnostic pop

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/formatted.h"
#include "base/json.h"
#include "base/text.h"

namespace culvert {
namespace {

/// The file as JSON, or its first error.
std::string Parse(std::string_view text, const Variables& variables = {}) {
  Diagnostics diagnostics;
  try {
    return ParseHocon(text, "job.conf", variables, /*unique_keys=*/false, diagnostics).ToJson();
  } catch (const Error& error) {
    return Formatted("{} {}", error.where().ToString(), error.what());
  }
}

TEST(Hocon, DotsStayInKeysAndArrowsNest) {
  EXPECT_EQ(Parse("a.b = 1, a = 2, c->d = x, \"e->f\": y"), R"({"a.b":1,"a":2,"c":{"d":"x"},"e->f":"y"})");
}

TEST(Hocon, PluginBlocksRepeatInOrder) {
  EXPECT_EQ(Parse("sink { B { x = 1 }\n A {}\n B { plugin_name = C, source { y = 2 } } }"),
            R"({"sink":[{"x":1,"plugin_name":"B"},{"plugin_name":"A"},{"plugin_name":"C","source":{"y":2}}]})");
}

TEST(Hocon, PluginBlocksMayBeJoinedOrReferredTo) {
  EXPECT_EQ(Parse("sink {}{}"), R"({"sink":[]})");
  EXPECT_EQ(Parse("sink { A { x = 1 } } { A {} }"), R"({"sink":[{"x":1,"plugin_name":"A"},{"plugin_name":"A"}]})");
  EXPECT_EQ(Parse("s { A {} }\nsink = ${s} { B {} }"),
            R"({"s":{"A":{}},"sink":[{"plugin_name":"A"},{"plugin_name":"B"}]})");
}

TEST(Hocon, ValuesJoinAndBlocksMerge) {
  EXPECT_EQ(Parse("a = x  \"y\" 1.50 # note\nb { c = 1 }\nb { d = [1] [2] }\ne += 1\ne += 1e+5 // note"),
            R"({"a":"x  y 1.50","b":{"c":1,"d":[1,2]},"e":[1,1e+5]})");
  EXPECT_EQ(Parse("a = \"\"\"x\\n\n\"y\"\"\"\""), R"({"a":"x\\n\n\"y\""})");
}

TEST(Hocon, ReferencesLookInTheFileThenInVariables) {
  EXPECT_EQ(Parse("a { b = ${c}, d = ${a->b}x }\nc = 1\ne = ${?missing}\nf = ${list}\ng = 1\ng = ${g}2",
                  {{"c", "9"}, {"list", "[p, q]"}}),
            R"({"a":{"b":1,"d":"1x"},"c":1,"f":["p"," q"],"g":"12"})");
}

TEST(Hocon, MistakesHaveAPlaceAndQuoteNoValue) {
  EXPECT_EQ(Parse("a {\n  b = 1\n"), "job.conf:1:3 this '{' is never closed");
  EXPECT_EQ(Parse("password = hunter2!x"), "job.conf:1:19 expected a value, not '!'");
  EXPECT_EQ(Parse("上 = ${nope}"), "job.conf:1:5 variable 'nope' is not set");
  EXPECT_EQ(Parse("a = ${b}\nb = ${a}"), "job.conf:2:5 variable 'a' is not set");
}

TEST(Hocon, NestingAndGrowthAreBounded) {
  EXPECT_TRUE(Parse("a = " + std::string(100'000, '[')).contains("nested more than"));
  std::string doubling = "a0 = x\n";
  for (int i = 1; i < 60; ++i) doubling += Formatted("a{0} = ${{a{1}}}${{a{1}}}\n", i, i - 1);
  EXPECT_TRUE(Parse(doubling).contains("too large"));
}

TEST(Hocon, SizeAndIncludesAreBounded) {
  EXPECT_TRUE(Parse("a = \"" + std::string(17 << 20, 'x') + "\"").contains("at most 16 MB"));
  std::string values = "a = [";
  for (int i = 0; i < 600'000; ++i) values += "1,";
  EXPECT_TRUE(Parse(values + "]").contains("at most 500,000 values"));
  const auto file = std::filesystem::temp_directory_path() / (RandomId() + ".conf");
  const std::string include = Formatted("include \"{}\"\n", file.string());
  std::ofstream(file) << include << include;
  const std::string refusal = Parse(include);
  EXPECT_TRUE(refusal.contains("100 includes") || refusal.contains("nested more than")) << refusal;
  std::filesystem::remove(file);
}

TEST(Hocon, TypographicQuotesAreNamed) {
  for (const char* text : {"a = “x”", "a = [‘x’]", "“a” = 1"}) EXPECT_TRUE(Parse(text).contains("typographic")) << text;
  EXPECT_EQ(Parse("a = \"say “x”\""), R"({"a":"say “x”"})");
}

/// Runs a property on the same cases every time.
template <typename Property>
void ExpectAlways(const Property& property) {
  const rc::detail::TestParams cases{.seed = 7, .maxSuccess = 1000};
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, cases);
  if (result.template is<rc::detail::SuccessResult>()) return;
  std::ostringstream account;
  rc::detail::printResultMessage(result, account);
  ADD_FAILURE() << account.str();
}

std::string AnyOf(std::initializer_list<const char*> choices) {
  return choices.begin()[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, choices.size()))];
}

std::string AnyText() {
  const Strings pieces{"a",    "1", " ", ".", "\"", "\\", "\n", "#",  "//",
                       "${x}", "{", "]", ",", "é",  "“",  "😀", "\t", "->"};
  return Join(*rc::gen::resize(8, rc::gen::container<Strings>(rc::gen::elementOf(pieces))), "");
}

/// Appends a random value in a random one of HOCON's spellings, and gives its meaning.
Json AnyValue(int depth, bool is_object, std::string& text) {
  const auto separator = [] { return AnyOf({",", "\n", " ,\n", " # note, \"}\n", " // note\n\n"}); };
  const int kind = is_object ? 5 : *rc::gen::inRange(0, depth > 0 ? 6 : 4);
  if (kind < 4) {
    const std::string word = AnyOf({"word", "two words", "a-b_c/d", "上海"});
    const Json value =
        std::array<Json, 4>{AnyText(), word, *rc::gen::arbitrary<int64_t>(), *rc::gen::arbitrary<bool>()}[kind];
    text += kind == 1 ? word : value.dump();
    return value;
  }
  Json value = kind == 4 ? Json::array() : Json::object();
  text += kind == 4 ? "[" : "{";
  for (int i = 0, size = *rc::gen::inRange(0, 4); i < size; ++i) {
    if (i > 0) text += separator();
    if (kind == 4) {
      value.push_back(AnyValue(depth - 1, false, text));
      continue;
    }
    const bool is_quoted = *rc::gen::arbitrary<bool>();
    const std::string key = Formatted("k{}{}", i, is_quoted ? AnyText() : AnyOf({"", ".x", "_y"}));
    const std::string sign = AnyOf({"=", " = ", ": ", " "});
    text += (is_quoted ? Json(key).dump() : key) + sign;
    value[key] = AnyValue(depth - 1, sign == " ", text);
  }
  text += AnyOf({"", " ", "\n"}) + (kind == 4 ? "]" : "}");
  return value;
}

TEST(HoconProperty, EverySpellingOfATreeGivesThatTree) {
  ExpectAlways([] {
    std::string text;
    const Json tree = AnyValue(3, true, text);
    RC_LOG() << text;
    RC_ASSERT(Json::parse(Parse(text), nullptr, false) == tree);
    RC_ASSERT(Json::parse(Parse(tree.dump(2)), nullptr, false) == tree);
  });
}

TEST(HoconProperty, AReferenceEqualsWhatItNames) {
  ExpectAlways([] {
    std::string text = "late = ${a}\na = ";
    const Json value = AnyValue(2, false, text);
    RC_ASSERT(Json::parse(Parse(text + "\nearly = ${a}")) == Json({{"late", value}, {"a", value}, {"early", value}}));
  });
}

TEST(HoconProperty, ADamagedFileParsesOrIsRefusedWithAPlace) {
  ExpectAlways([] {
    std::string text;
    AnyValue(3, true, text);
    const auto place = *rc::gen::inRange<size_t>(0, text.size());
    text.replace(place, *rc::gen::inRange<size_t>(0, 3), AnyText());
    const std::string result = Parse(text);
    RC_ASSERT(result.starts_with("job.conf:") || !IsUtf8(text) || Json::accept(result));
  });
}

}  // namespace
}  // namespace culvert
