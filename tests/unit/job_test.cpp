#include <gtest/gtest.h>

#include <format>

#include "base/url.h"
#include "job/dialects.h"
#include "job/hocon.h"
#include "job/yaml.h"

namespace culvert {
namespace {

/// The file as JSON, or its first error.
std::string Parse(std::string_view text, const Variables& variables = {}) {
  Diagnostics diagnostics;
  try {
    return ParseHocon(text, "job.conf", variables, /*unique_keys=*/false, diagnostics).ToJson();
  } catch (const Error& error) {
    return std::format("{} {}", error.where().ToString(), error.what());
  }
}

TEST(Hocon, DotsStayInKeysAndArrowsNest) {
  EXPECT_EQ(Parse("a.b = 1, a = 2, c->d = x, \"e->f\": y"), R"({"a.b":1,"a":2,"c":{"d":"x"},"e->f":"y"})");
}

TEST(Hocon, PluginBlocksRepeatInOrder) {
  EXPECT_EQ(Parse("sink { B { x = 1 }\n A {}\n B { plugin_name = C, source { y = 2 } } }"),
            R"({"sink":[{"x":1,"plugin_name":"B"},{"plugin_name":"A"},{"plugin_name":"C","source":{"y":2}}]})");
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
  for (int i = 1; i < 60; ++i) doubling += std::format("a{0} = ${{a{1}}}${{a{1}}}\n", i, i - 1);
  EXPECT_TRUE(Parse(doubling).contains("too large"));
}

TEST(Variables, InStringsOnlyGivenOnesAreFilled) {
  Diagnostics diagnostics;
  const Variables given = ParseVariables({"a=1,empty=", "list=[x,y],text=p,q"});
  const ConfigNode root = ParseHocon(R"(env { v = "${a} ${b} ${b: d:e } ${empty:f} ${table_name:g} ${list} ${text}" })",
                                     "", given, false, diagnostics);
  EXPECT_EQ(ReadSeaTunnelJob(root, given, diagnostics).env.TextOf("v"), "1 ${b} d:e f ${table_name:g} [x,y] p,q");
  EXPECT_THROW(ParseVariables({"table_name=x"}), Error);
}

TEST(Variables, APasswordInAUrlMayHoldAnySign) {
  const Url url = ParseUrl(FillMoleVariables("mysql://u:${P}@[::1]:7/d%20b?sslmode=require", {{"P", "a@b/c?d#%41"}}));
  EXPECT_EQ(std::tie(url.password, url.host, url.port, url.path), std::tuple("a@b/c?d#%41", "::1", 7, "d b"));
  EXPECT_EQ(ParseUrl("postgres://h:1/db?user=me@there&password=x@y").user, "me@there");
  EXPECT_EQ(UrlAddress("postgres://u:hidden@h/db?password=hidden"), "postgres://h/db");
}

TEST(Yaml, KeepsNumbersAndFollowsMergeKeys) {
  EXPECT_EQ(ParseYaml("base: &b {x: 1.50, y: '1'}\nuse: {<<: *b, y: ~}", "").ToJson(),
            R"({"base":{"x":1.50,"y":"1"},"use":{"y":null,"x":1.50}})");
  EXPECT_THROW(ParseYaml("a: 1\na: 2", ""), Error);
  EXPECT_THROW(ParseYaml("a: &a [*a]", ""), Error);
}

}  // namespace
}  // namespace culvert
