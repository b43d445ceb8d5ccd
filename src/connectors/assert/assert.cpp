#include <algorithm>
#include <format>
#include <set>

#include "connectors/assert/rules.h"
#include "connectors/builtin.h"

namespace culvert::asserts {
namespace {

constexpr Option kRules{.key = "rules",
                        .type = OptionType::kMap,
                        .help =
                            "`row_rules`, `field_rules`, `catalog_table_rule`, `table-names`, and `tables_configs` for "
                            "rules by `table_path`.",
                        .required = true};

OptionTable RuleKeys() {
  OptionTable keys;
  for (const char* key :
       {"row_rules", "field_rules", "catalog_table_rule", "table-names", "tables_configs", "table_path"}) {
    keys.push_back({.key = key, .type = OptionType::kTree});
  }
  return keys;
}

class AllRules {
 public:
  explicit AllRules(const Options& options) : block_(*options.Node(kRules)) {
    if (block_.children.empty()) throw block_.Mistake("'rules' holds no rule");
    options.Nested(block_, RuleKeys());
    rules_.emplace_back("", block_);
    const ConfigNode* tables = block_.Find("tables_configs");
    for (const auto& table : tables != nullptr ? tables->children : std::vector<ConfigNode>()) {
      options.Nested(table, RuleKeys());
      rules_.emplace_back(table.Require("table_path").text, table);
    }
  }

  template <typename Check>
  void ForTable(const TableSchema& table, const Check& check) const {
    for (const auto& [path, rules] : rules_) {
      if (path.empty() || path == table.id.ToString()) check(rules);
    }
  }

  void CheckNames(const SinkPlan& plan, std::span<const int64_t> rows) const {
    std::set<std::string> all;
    std::set<std::string> with_rows;
    for (size_t i = 0; i < rows.size(); ++i) {
      all.insert(plan.targets[i].schema.id.ToString());
      if (rows[i] > 0) with_rows.insert(plan.targets[i].schema.id.ToString());
    }
    const ConfigNode* names = block_.Find("table-names");
    const bool paths_exist = std::ranges::all_of(std::views::keys(rules_),
                                                 [&](const auto& path) { return path.empty() || all.contains(path); });
    if (paths_exist && (names == nullptr || with_rows == std::set(std::from_range, ToStrings(*names)))) return;
    throw Error(Code::kFailed,
                "assertion failed: the tables with rows are " + Join(Strings(std::from_range, with_rows), ", "), "",
                block_.where);
  }

 private:
  ConfigNode block_;
  std::vector<std::pair<std::string, TableRules>> rules_;  ///< By table path; an empty one is for every table.
};

class AssertWriter final : public Writer {
 public:
  AssertWriter(const AllRules& rules, const SinkPlan& plan) : rules_(rules), plan_(plan) {}

  void Write(const Batch& batch) override {
    const TableSchema& table = plan_.targets[batch.table].schema;
    rules_.ForTable(table, [&](const TableRules& rules) { rules.CheckRows(table, batch); });
  }

  std::vector<Json> Prepare() override { return {}; }

 private:
  const AllRules& rules_;
  const SinkPlan& plan_;
};

class AssertCommitter final : public NothingToCommit {
 public:
  AssertCommitter(const AllRules& rules, const SinkPlan& plan) : rules_(rules), plan_(plan) {}

  void Finish(std::span<const int64_t> rows_written) override {
    for (size_t i = 0; i < rows_written.size(); ++i) {
      const TableSchema& table = plan_.targets[i].schema;
      rules_.ForTable(table, [&](const TableRules& rules) { rules.CheckCount(table, rows_written[i]); });
    }
    rules_.CheckNames(plan_, rows_written);
  }

 private:
  const AllRules& rules_;
  const SinkPlan& plan_;
};

class AssertSink final : public Sink {
 public:
  explicit AssertSink(const Options& options) : rules_(options) {}

  SinkTraits traits() const override { return {}; }

  SinkPlan Plan(const RunContext& /*context*/, const std::vector<TableSchema>& inputs) const override {
    SinkPlan plan;
    for (const auto& input : inputs) {
      rules_.ForTable(input, [&](const TableRules& rules) { rules.CheckSchema(input); });
      plan.targets.push_back(Target::Like(input, "assert", Way::kIdempotent, Feed::kAnyOrder));
    }
    return plan;
  }

  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& plan) const override {
    return std::make_unique<AssertCommitter>(rules_, plan);
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& /*context*/, const SinkPlan& plan,
                                     RejectSink& /*rejects*/) const override {
    return std::make_unique<AssertWriter>(rules_, plan);
  }

 private:
  AllRules rules_;
};

}  // namespace
}  // namespace culvert::asserts

namespace culvert {

void RegisterAssert(Registry& registry) {
  registry.sinks.push_back(
      {.name = "Assert",
       .summary = "Fails the job unless its rows, counts and schemas obey the rules.",
       .example = "rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 1 }] }",
       .options = {asserts::kRules},
       .make = [](const Options& options) { return std::make_unique<asserts::AssertSink>(options); }});
}

}  // namespace culvert
