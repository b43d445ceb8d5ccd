#include <gtest/gtest.h>

#include "base/url.h"
#include "job/dialects.h"
#include "job/hocon.h"
#include "job/yaml.h"

namespace culvert {
namespace {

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
