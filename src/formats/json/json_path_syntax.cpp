#include <algorithm>
#include <limits>

#include "base/formatted.h"
#include "base/text.h"
#include "base/typography.h"
#include "formats/json/json_path_steps.h"
#include "formats/json/loose_json.h"

namespace culvert {
namespace {

constexpr int kMaxDepth = 100;

class PathParser {
 public:
  explicit PathParser(std::string_view text) : text_(text), rest_(Trim(text)) {}

  JsonPath::Steps ParseAll() {
    RefuseTypographicQuote(rest_, {});
    JsonPath::Steps path;
    if (!Skip("$") && !Skip("@") && !rest_.starts_with('[')) path.steps.push_back({.names = {Name()}});
    AddSteps(path);
    if (!rest_.empty()) throw Expected("its end");
    path.uses_root_again = uses_root_;
    return path;
  }

 private:
  Error Expected(std::string_view wanted) const {
    return {Code::kJob, Formatted("the path '{}' needs {} at '{}'", Excerpt(text_), wanted, Excerpt(rest_, 20)),
            "write, for example, $.user.name, $.items[0] or $.items[?(@.price > 10)].sku"};
  }

  bool Skip(std::string_view text) {
    return rest_.starts_with(text) && !std::exchange(rest_, rest_.substr(text.size())).empty();
  }
  void SkipSpaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }
  bool SkipSign(std::string_view text) {
    SkipSpaces();
    return Skip(text);
  }
  void Expect(std::string_view text) {
    if (!SkipSign(text)) throw Expected(text);
  }
  bool AtQuote() const { return rest_.starts_with('\'') || rest_.starts_with('"'); }

  std::string Until(std::string_view any_of) {
    const size_t size = std::min(rest_.find_first_of(any_of), rest_.size());
    return std::string(std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  std::string Name() {
    std::string name = Until(depth_ == 0 ? ".[( " : ".[() =!<>&|,]");
    if (name.empty()) throw Expected("a name");
    return name;
  }

  std::string Quoted() {
    SkipSpaces();
    if (auto content = AtQuote() ? TakeQuoted(rest_) : std::nullopt) return std::move(*content);
    throw Expected("a name in quotes");
  }

  int64_t Index(int64_t if_missing, bool may_be_missing) {
    const std::string digits(Trim(Until(":,]")));
    if (digits.empty() && may_be_missing) return if_missing;
    if (const auto index = ToInteger(digits)) return *index;
    throw Expected("an index");
  }

  PathStep InBrackets() {
    SkipSpaces();
    PathStep step;
    if (Skip("*")) {
      step.kind = PathStep::Kind::kAll;
    } else if (Skip("?")) {
      step = {.kind = PathStep::Kind::kFilter, .filter = std::make_shared<PathFilter>(Chain("||"))};
    } else if (AtQuote()) {
      do {
        step.names.push_back(Quoted());
      } while (SkipSign(","));
    } else {
      step = {.kind = PathStep::Kind::kIndexes, .indexes = {Index(0, rest_.starts_with(':'))}};
      if (Skip(":")) {
        step.kind = PathStep::Kind::kSlice;
        step.indexes.push_back(Index(std::numeric_limits<int64_t>::max(), /*may_be_missing=*/true));
      }
      while (step.kind == PathStep::Kind::kIndexes && Skip(","))
        step.indexes.push_back(Index(0, /*may_be_missing=*/false));
    }
    Expect("]");
    return step;
  }

  void AddSteps(JsonPath::Steps& path) {
    while (rest_.starts_with('.') || rest_.starts_with('[')) {
      const bool at_any_depth = Skip("..");
      if (!at_any_depth) Skip(".");
      PathStep step =
          Skip("[") ? InBrackets() : (Skip("*") ? PathStep{PathStep::Kind::kAll} : PathStep{.names = {Name()}});
      step.at_any_depth = at_any_depth;
      if (step.names.size() == 1 && Skip("()")) {
        path.function = step.names[0];
        if (std::ranges::contains(SplitTrimmed("length size min max sum avg keys first last", ' '), path.function))
          return;
        throw Expected("one of the functions length, min, max, sum, avg, keys, first and last");
      }
      path.steps.push_back(std::move(step));
    }
  }

  PathFilter Chain(const std::string& sign) {
    if (++depth_ > kMaxDepth) throw Expected("less nesting");
    PathFilter chain{.sign = sign};
    do {
      chain.operands.push_back(sign == "||" ? Chain("&&") : Test());
    } while (SkipSign(sign));
    --depth_;
    return chain;
  }

  PathFilter Test() {
    const bool negated = SkipSign("!");
    PathFilter test;
    if (SkipSign("(")) {
      test = Chain("||");
      Expect(")");
    } else {
      test = Comparison();
    }
    return negated ? PathFilter{.sign = "!", .operands = {test}} : test;
  }

  PathFilter Comparison() {
    PathFilter test{.sign = "exists", .operands = {Operand()}};
    if (SkipSign("=~")) {
      Expect("/");
      std::string pattern;
      while (!Skip("/")) {
        if (rest_.empty()) throw Expected("/");
        const size_t size = std::min<size_t>(rest_[0] == '\\' ? 2 : 1, rest_.size());
        pattern += std::exchange(rest_, rest_.substr(size)).substr(0, size);
      }
      test.sign = "=~";
      const std::string flags = Until(" )&|");
      CheckJavaRegex(ConfigNode::String(pattern));
      test.regex = std::make_shared<JavaRegex>(pattern, flags.contains('i') ? "i" : "");
      return test;
    }
    for (const char* sign : {"==", "!=", "<=", ">=", "<", ">", "in", "nin", "contains", "size"}) {
      if (!Skip(sign)) continue;
      test.sign = sign;
      test.operands.push_back(Operand());
      break;
    }
    return test;
  }

  PathFilter Operand() {
    SkipSpaces();
    PathFilter operand;
    if (rest_.starts_with('$') || rest_.starts_with('@')) {
      JsonPath::Steps path{.from_root = Skip("$")};
      uses_root_ |= path.from_root || !Skip("@");
      AddSteps(path);
      operand.path = std::move(path);
    } else if (AtQuote()) {
      AppendJsonString(Quoted(), operand.literal);
    } else if (Skip("[")) {
      operand.literal = RepairJson("[" + Until("]") + "]").value_or("");
      Expect("]");
    } else if (const ConfigNode word = ConfigNode::Unquoted(Until(" )&|=!<>"));
               word.kind != ConfigNode::Kind::kString) {
      operand.literal = word.ToJson();
    }
    if (!operand.path && operand.literal.empty()) throw Expected("a path, a number or quoted text");
    return operand;
  }

  std::string_view text_;
  std::string_view rest_;
  int depth_ = 0;
  bool uses_root_ = false;
};

}  // namespace

JsonPath::Steps ParseJsonPath(std::string_view text) { return PathParser(text).ParseAll(); }

}  // namespace culvert
