#include "connectors/sql/load_plan.h"

#include <algorithm>

#include "api/placeholders.h"
#include "base/formatted.h"
#include "base/log.h"
#include "connectors/sql/ledger.h"
#include "connectors/sql/row_statement.h"
#include "connectors/sql/statements.h"
#include "connectors/sql/targets.h"

namespace culvert::sql {
namespace {

using Method = Load::Method;
using Publish = Load::Publish;

bool SameColumns(const Strings& a, const Strings& b) { return std::ranges::is_permutation(a, b, EqualsIgnoreCase); }

bool IsUniqueIn(const TableSchema& table, const Strings& key) {
  return !key.empty() && (SameColumns(table.primary_key, key) || std::ranges::any_of(table.keys, [&](const Key& other) {
                            return SameColumns(other.columns, key);
                          }));
}

bool ChangesTables(const std::string& sql) { return StartsWithAny(sql, "create, drop, alter, rename"); }

class LoadPlanner {
 public:
  LoadPlanner(const SinkSettings& settings, const RunContext& context, const std::vector<TableSchema>& inputs)
      : settings_(settings), mode_(settings.mode), context_(context), inputs_(inputs) {
    settings.sql.CheckBounded(context.streaming);
    for (const auto& input : inputs) names_.push_back(NameTarget(settings, input));
    if (settings.server.driver->has_schemas) loads_.database = names_[0].database;
    connection_ = settings.server.Connect(context, loads_.database);
    const TableId defaults = connection_->DefaultPlace();
    for (auto& name : names_) name = WithDefaults(name, defaults);
  }

  SinkPlan Make(bool after_pre_sql) {
    const bool is_tentative = !after_pre_sql && std::ranges::any_of(settings_.sql.pre, ChangesTables);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      try {
        settings_.statement.empty() ? PlanTable(i) : PlanStatement(i);
      } catch (const Error& error) {
        if (!is_tentative || error.code() != Code::kJob) throw;
        plan_.targets.push_back(Target::Like(inputs_[i], names_[i].ToString(), Way::kMarked, Feed::kAnyOrder));
        loads_.loads.push_back({.input = inputs_[i].id, .table = names_[i], .into = names_[i]});
      }
    }
    if (is_tentative) loads_.inputs = inputs_;
    if (!settings_.custom_sql.empty() || !settings_.sql.empty() ||
        std::ranges::contains(plan_.targets, Way::kMarked, &Target::way) ||
        std::ranges::any_of(loads_.loads, &Load::leaves_marks)) {
      loads_.ledger = {names_[0].database, names_[0].schema, WorkTableName(context_.run_id, "marks")};
      plan_.statements.push_back(LedgerStatement(*connection_, loads_.ledger));
    }
    PlanUsersSql();
    plan_.details = loads_;
    return std::move(plan_);
  }

 private:
  void PlanUsersSql() {
    const std::vector<LoadSql::Subject> subjects = SubjectsOf(*connection_, plan_.targets, loads_, {});
    for (const auto& sql : LoadSql::Fill(settings_.sql.pre, subjects)) {
      if (mode_.atomic && settings_.server.driver->name == "MySQL" && StartsWithAny(sql, "truncate"))
        throw Error(Code::kJob, "MySQL cannot undo the TRUNCATE in pre_sql, which atomic needs", "write DELETE FROM");
      (mode_.atomic && !ChangesTables(sql) ? loads_.pre_sql_at_end : loads_.pre_sql).push_back(sql);
    }
    for (const Strings& statements : {settings_.sql.pre, settings_.sql.check, settings_.sql.post})
      plan_.statements.append_range(LoadSql::Fill(statements, subjects));
  }

  void PlanStatement(size_t index) {
    const RowStatement checked(settings_.statement, inputs_[index], settings_.server.driver->name == "MySQL");
    plan_.targets.push_back(
        Target::Like(inputs_[index], "query on " + names_[index].database, Way::kMarked, Feed::kInOrder));
    loads_.loads.push_back(
        {.input = inputs_[index].id, .table = names_[index], .into = names_[index], .method = Method::kStatement});
  }

  Strings ChooseKey(const TableSchema& input, const std::optional<TableInfo>& existing) const {
    Strings key;
    for (const size_t index : input.IndexesOf(FillColumnPlaceholders(settings_.primary_keys, input)))
      key.push_back(input.columns[index].name);
    if (key.empty()) key = input.primary_key;
    if (key.empty() && mode_.upserts_by_key) key = input.FirstUniqueKey();
    if (key.empty() && existing && (mode_.data == SaveMode::Data::kUpsert || input.has_changes))
      key = existing->schema.primary_key;
    return key;
  }

  /// The table to create for an input.
  TableSchema Design(const TableSchema& input, const Strings& key, const TableId& id) const {
    TableSchema table = input;
    table.id = id;
    // A unique key that stands in for a primary key stays what it is, since it may hold NULLs.
    if (!settings_.primary_keys.empty() || !input.primary_key.empty()) table.primary_key = key;
    std::erase_if(table.keys,
                  [&](const Key& other) { return !other.unique() || SameColumns(other.columns, table.primary_key); });
    if (!settings_.create_keys) {
      table.primary_key.clear();
      table.keys.clear();
    }
    for (const size_t index : table.IndexesOf(table.primary_key)) table.columns[index].nullable = false;
    std::vector<std::pair<size_t, std::string>> names;
    names.reserve(table.columns.size());
    for (const auto& column : table.columns) names.emplace_back(names.size(), settings_.change_case(column.name));
    table.Rename(names);
    return table;
  }

  /// Whether the input's rows wait in a shadow even where they replace nothing.
  bool IsHidden(const TableSchema& input, const std::optional<TableInfo>& existing) const {
    const bool is_view = existing && existing->is_view;
    const bool needs_table = input.has_changes && !mode_.replaces();  // to delete from
    if (!mode_.atomic || (!is_view && !needs_table))
      return mode_.atomic || !mode_.replace_where.empty() || (!settings_.sql.check.empty() && !is_view && !needs_table);
    throw Error(Code::kJob,
                Formatted("'{}' cannot be loaded atomically: {}", input.id.ToString(),
                          is_view ? "its target is a view" : "its rows are changes"),
                "leave out atomic");
  }

  /// Decides where rows go first, and how they become visible.
  void PlanShadow(const std::optional<TableInfo>& existing, size_t index, Load& load) const {
    load.into.table = WorkTableName(context_.run_id, std::to_string(index));
    load.create = {connection_->CreateLike(load.into, load.table)};
    load.publish = mode_.replaces() ? Publish::kRefill : Publish::kAdd;
    if (existing && mode_.replaces()) PlanReplacement(*existing, index, load);
  }

  void PlanReplacement(const TableInfo& existing, size_t index, Load& load) const {
    if (existing.is_view)
      throw Error(Code::kJob, Formatted("'{}' is a view, which cannot be replaced", load.table.ToString()));
    if (mode_.schema == SaveMode::Schema::kRecreate) {
      load.publish = Publish::kSwap;
      return;
    }
    if (connection_->IsReferenced(load.table)) load.publish = Publish::kMerge;
    load.merge_key = existing.schema.primary_key;
    const bool has_key = !load.merge_key.empty() && std::ranges::all_of(load.merge_key, [&](const auto& name) {
      return inputs_[index].Find(name).has_value();
    });
    if (load.publish == Publish::kMerge && !has_key) {
      throw Error(Code::kJob,
                  Formatted("foreign keys refer to '{}', so its rows can be replaced only by primary key",
                            load.table.ToString()),
                  "give the table a primary key, and copy its columns");
    }
  }

  void CheckName(size_t index) const {
    const TableId& name = names_[index];
    if (settings_.server.driver->has_schemas && name.database != names_[0].database) {
      throw Error(Code::kJob, "one sink writes to one database", "use a sink for each");
    }
    if ((settings_.table.empty() || settings_.table == "${table_name}") && std::ranges::count(names_, name) > 1) {
      throw Error(
          Code::kJob, Formatted("several source tables would go to '{}'", name.ToString()),
          "tell them apart, as in --to-table '${schema_name}_${table_name}', or merge them by naming one table");
    }
  }

  bool HasRowsToMeet(const TableId& table) const {
    if (mode_.replace_where.empty()) return HasRows(*connection_, table);
    try {
      return HasRows(*connection_, table, "(" + mode_.replace_where + "\n)");
    } catch (const Error& error) {
      if (error.retryable() || error.code() == Code::kAccess) throw;
      throw Error(Code::kJob, Formatted("replace_where does not fit '{}': {}", table.ToString(), error.what()),
                  "write it as the condition of a WHERE on that table");
    }
  }

  void ShowCreation(const Load& load) {
    plan_.statements.append_range(load.create_model);
    for (const auto& statement : load.create) {
      plan_.statements.push_back(statement.starts_with(kCreateLike)
                                     ? Formatted("-- create {} with the columns and keys of {}",
                                                 connection_->QuoteTable(load.into),
                                                 connection_->QuoteTable(load.table))
                                     : statement);
    }
  }

  void PlanTable(size_t index) {
    CheckName(index);
    const TableId& name = names_[index];
    const size_t leader = std::ranges::find(names_, name) - names_.begin();
    std::optional<TableInfo> existing = connection_->Describe(name, {});
    if (existing && !existing->is_transactional) {
      throw Error(Code::kJob,
                  Formatted("'{}' has no transactions, so a failed load could not be undone", name.ToString()),
                  "ALTER TABLE … ENGINE=InnoDB");
    }
    const bool could_matter = mode_.replaces() || mode_.data == SaveMode::Data::kRefuse ||
                              inputs_[index].key_enforced || inputs_[index].has_changes;
    bool has_rows = existing && (!could_matter || HasRowsToMeet(name));
    mode_.CheckTarget(name.ToString(), existing.has_value(), has_rows && settings_.sql.pre.empty());

    Load load{.input = inputs_[index].id, .table = name, .into = name, .leads = leader == index};
    if (existing && mode_.replaces() && context_.streaming && inputs_[index].has_changes) {
      const bool recreates = mode_.schema == SaveMode::Schema::kRecreate;
      load.clear = recreates ? connection_->DropStatement(name) : EmptyingStatement(*connection_, name);
      if (load.leads) plan_.statements.push_back(load.clear);
      if (recreates) existing.reset();
      has_rows = false;
    }
    load.had_rows = has_rows;
    if (IsHidden(inputs_[index], existing) ||
        (existing && mode_.replaces() && (has_rows || mode_.schema == SaveMode::Schema::kRecreate)))
      PlanShadow(existing, leader, load);
    if (existing && load.leads) load.custom_sql = FillSqlPlaceholders(settings_.custom_sql, inputs_[index]);
    if (load.publish == Publish::kSwap) existing.reset();
    const Strings key = ChooseKey(inputs_[index], existing);
    const bool is_modelled = load.into != name && load.publish != Publish::kSwap;
    const TableSchema table =
        existing ? existing->schema
                 : Design(inputs_[leader], ChooseKey(inputs_[leader], existing), is_modelled ? name : load.into);
    if (!existing) (is_modelled ? load.create_model : load.create) = connection_->CreateStatements(table);

    Target target = Target::Like(inputs_[index], name.ToString(), Way::kMarked, Feed::kAnyOrder);
    target.schema.id = name;
    target.schema.primary_key = key;
    const bool starts_empty = load.into != name || (!has_rows && load.custom_sql.empty() && settings_.sql.pre.empty());
    ChooseMethod(index, table, starts_empty, load, target);
    if (Target checked = target; !existing) {
      MatchColumns(table, checked);  // Begin matches them for good, once the server has said what it made
    } else {
      MatchColumns(table, target);
      const auto is_given = [&](const Column& column) { return column.generated || target.schema.Find(column.name); };
      load.rewritable = !table.keys.empty() && !existing->has_triggers &&
                        std::ranges::all_of(table.columns, is_given) && !connection_->IsReferenced(name);
    }
    if (load.leads) ShowCreation(load);
    if (!load.custom_sql.empty()) plan_.statements.push_back(load.custom_sql);
    plan_.targets.push_back(std::move(target));
    loads_.loads.push_back(std::move(load));
  }

  void ChooseMethod(size_t index, const TableSchema& table, bool starts_empty, Load& load, Target& target) const {
    const TableSchema& input = inputs_[index];
    const Strings& key = target.schema.primary_key;
    const bool is_keyed = IsUniqueIn(table, key);
    const bool must_upsert =
        mode_.data == SaveMode::Data::kUpsert || (input.has_changes && !key.empty()) ||
        (mode_.upserts_by_key && settings_.create_keys && !key.empty() && !settings_.primary_keys.empty());
    if (must_upsert && !is_keyed) {
      throw Error(Code::kJob,
                  key.empty()
                      ? Formatted("upserting into '{}' needs a key", target.name)
                      : Formatted("'{}' has no primary key or unique index on ({})", target.name, Join(key, ", ")),
                  "name the target's key with --key, or add such an index");
    }
    const bool never_repeats = input.key_enforced && !input.has_changes && SameColumns(key, input.primary_key) &&
                               std::ranges::count(names_, names_[index]) == 1;
    // NULL keys never conflict, so upserting them again would double them.
    const bool has_null_keys =
        key != input.primary_key && settings_.primary_keys.empty() && !must_upsert &&
        std::ranges::any_of(input.IndexesOf(key), [&](size_t column) { return input.columns[column].nullable; });
    const bool upserts = is_keyed && (must_upsert || mode_.upserts_by_key) && !has_null_keys;
    if (upserts && load.publish == Publish::kAdd) load.publish = Publish::kUpsert;
    if (is_keyed && never_repeats && starts_empty) {
      load.method = Method::kBulk;
    } else if (upserts) {
      load.method = Method::kUpsert;
      // With a second unique key, rows of different keys depend on each other too.
      const bool has_other_key = table.keys.size() + (table.primary_key.empty() ? 0 : 1) > 1;
      // So do keys that only a collation takes for the same, when a row moves from `a` to `A`.
      const bool has_collated_key = input.has_changes && !settings_.server.driver->has_schemas &&
                                    std::ranges::any_of(input.IndexesOf(key), [&](size_t column) {
                                      return input.columns[column].type->id() == arrow::Type::STRING;
                                    });
      target.feed =
          has_other_key || has_collated_key ? Feed::kInOrder : (never_repeats ? Feed::kAnyOrder : Feed::kByKey);
    } else if (input.has_changes) {
      LogWarning("{} has no key, so updates and deletes are inserted as ordinary rows", target.name);
    }
    target.way = load.method == Method::kAppend ? Way::kMarked : Way::kIdempotent;
  }

  const SinkSettings& settings_;
  const SaveMode& mode_;
  const RunContext& context_;
  const std::vector<TableSchema>& inputs_;
  std::vector<TableId> names_;
  std::unique_ptr<Connection> connection_;
  SinkPlan plan_;
  LoadPlan loads_;
};

}  // namespace

std::string EmptyingStatement(Connection& connection, const TableId& table) {
  return (connection.IsReferenced(table) ? "DELETE FROM " : "TRUNCATE TABLE ") + connection.QuoteTable(table);
}

bool HasRows(Connection& connection, const TableId& table, const std::string& condition) {
  return !connection
              .Query(Formatted("SELECT 1 FROM {} WHERE {}{}", connection.QuoteTable(table), condition,
                               connection.OneRow()))
              .empty();
}

void Drop(Connection& connection, const TableId& table) { connection.Execute(connection.DropStatement(table)); }

void MatchColumns(const TableSchema& table, Target& target) {
  const TableSchema input =
      std::exchange(target.schema, {.id = target.schema.id, .has_changes = target.schema.has_changes});
  target.sources.clear();
  for (size_t i = 0; i < input.columns.size(); ++i) {
    const std::string& name = input.columns[i].name;
    const auto index = table.Find(name);
    if (!index) {
      throw Error(Code::kJob, Formatted("target '{}' has no column '{}'", target.name, name),
                  DidYouMean(name, table.ColumnNames(), "add it to the table;") +
                      " --map OLD=NEW renames a column, and --exclude-column leaves it out");
    }
    const Column& column = table.columns[*index];
    if (std::ranges::contains(target.schema.columns, column.name, &Column::name)) {
      throw Error(Code::kJob, Formatted("two source columns would go to '{}' of '{}'", column.name, target.name),
                  "rename or exclude one");
    }
    if (column.generated) {
      LogInfo("column '{}' of {} is computed there, and is not copied", column.name, target.name);
      continue;
    }
    target.sources.push_back(i);
    Column& loaded = target.schema.columns.emplace_back(AsLoaded(input.columns[i], column));
    if (std::ranges::none_of(input.primary_key, [&](const auto& key) { return input.Find(key) == i; })) continue;
    target.schema.primary_key.push_back(column.name);
    loaded.nullable &= target.way == Way::kMarked;
  }
  if (target.way != Way::kMarked && target.schema.primary_key.size() != input.primary_key.size()) {
    throw Error(Code::kJob, Formatted("the key ({}) of '{}' is not among the columns that are written",
                                      Join(input.primary_key, ", "), target.name));
  }
  for (const auto& column : table.columns) {
    if (column.nullable || column.default_value || column.auto_increment || column.generated ||
        target.schema.Find(column.name))
      continue;
    throw Error(
        Code::kJob,
        Formatted("column '{}' of '{}' needs a value, and the source has no such column", column.name, target.name),
        "give it a default, or fill it with --map OLD=" + column.name);
  }
}

SinkPlan PlanLoads(const SinkSettings& settings, const RunContext& context, const std::vector<TableSchema>& inputs,
                   bool after_pre_sql) {
  return LoadPlanner(settings, context, inputs).Make(after_pre_sql);
}

std::vector<LoadSql::Subject> SubjectsOf(const Connection& connection, const std::vector<Target>& targets,
                                         const LoadPlan& loads, std::span<const int64_t> rows_written) {
  std::vector<LoadSql::Subject> subjects;
  for (size_t i = 0; i < targets.size(); ++i) {
    subjects.push_back(
        {targets[i].schema, connection.QuoteTable(loads.loads[i].table), rows_written.empty() ? 0 : rows_written[i]});
    subjects.back().input.id = loads.loads[i].input;
  }
  return subjects;
}

}  // namespace culvert::sql
