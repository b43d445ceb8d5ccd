#include <algorithm>
#include <bit>
#include <charconv>
#include <set>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "connectors/mongodb/load.h"
#include "connectors/store/direct_writer.h"
#include "data/row_keys.h"

namespace culvert::mongodb {
namespace {

using Action = Load::Action;

constexpr size_t kMostDocumentBytes = 16 << 20;
constexpr size_t kCommandBytes = 4 << 20;
constexpr size_t kMostStatements = 100'000;

/// The rows of a batch as documents and statements.
class Documents {
 public:
  Documents(const TableSchema& table, const Batch& batch, const Load& load, Inexact inexact)
      : table_(table), load_(load), key_(table.IndexesOf(table.primary_key)) {
    columns_.reserve(table.columns.size());
    for (const Column& column : table.columns)
      columns_.emplace_back(column, *batch.rows->column(static_cast<int>(columns_.size())), inexact);
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (table.columns[column].name != kIdField) others_.push_back(column);
    }
  }

  /// The first value that cannot be stored, if any.
  std::optional<size_t> BadColumn(int64_t row, bool only_key) const {
    for (size_t i = 0; i < (only_key ? key_.size() : columns_.size()); ++i) {
      if (!columns_[only_key ? key_[i] : i].problem(row).empty()) return only_key ? key_[i] : i;
    }
    return std::nullopt;
  }

  std::string_view problem(size_t column, int64_t row) const { return columns_[column].problem(row); }

  /// `number` tells the row from all others of the run, where it has no key.
  void AppendDocument(int64_t row, uint64_t number, std::string& out) const {
    const size_t start = BeginDocument(out);
    if (load_.action == Action::kNumber) {
      AppendMember(kIdField, {BSON_TYPE_OID}, out);
      AppendRaw(std::byteswap(load_.began_at), out);
      AppendRaw(std::byteswap(number), out);
    } else if (load_.action != Action::kMerge) {
      AppendId(kIdField, row, out);
    }
    AppendFields(others_, row, out);
    EndDocument(start, out);
  }

  void AppendUpsert(int64_t row, std::string& out) const {
    const size_t start = BeginDocument(out);
    AppendFilter(row, out);
    Nest("u", out, [&] {
      if (load_.action == Action::kMerge) return Nest("$set", out, [&] { AppendFields(others_, row, out); });
      AppendId(kIdField, row, out);
      AppendFields(others_, row, out);
    });
    AppendMember("upsert", {BSON_TYPE_BOOL, "\1"}, out);
    EndDocument(start, out);
  }

  void AppendDelete(int64_t row, std::string& out) const {
    const size_t start = BeginDocument(out);
    AppendFilter(row, out);
    AppendMember("limit", {BSON_TYPE_INT32, {"\1\0\0\0", 4}}, out);
    EndDocument(start, out);
  }

 private:
  template <typename Fill>
  static void Nest(std::string_view name, std::string& out, const Fill& fill) {
    AppendMember(name, {BSON_TYPE_DOCUMENT}, out);
    const size_t start = BeginDocument(out);
    fill();
    EndDocument(start, out);
  }

  void AppendFields(const std::vector<size_t>& columns, int64_t row, std::string& out) const {
    for (const size_t column : columns) {
      const Value value = columns_[column][row];
      if (value.type != BSON_TYPE_EOD) AppendMember(table_.columns[column].name, value, out);
    }
  }

  void AppendId(std::string_view name, int64_t row, std::string& out) const {
    key_.size() == 1 ? AppendMember(name, columns_[key_[0]][row], out)
                     : Nest(name, out, [&] { AppendFields(key_, row, out); });
  }

  /// With $eq, so that no value is taken for an operator.
  void AppendFilter(int64_t row, std::string& out) const {
    Nest("q", out, [&] {
      if (load_.action != Action::kMerge) return Nest(kIdField, out, [&] { AppendId("$eq", row, out); });
      for (const size_t column : key_)
        Nest(table_.columns[column].name, out, [&] { AppendMember("$eq", columns_[column][row], out); });
    });
  }

  const TableSchema& table_;
  const Load& load_;
  std::vector<size_t> key_;
  std::vector<size_t> others_;  ///< All but `_id`.
  std::vector<EncodedColumn> columns_;
};

class Loader final : public PieceLoader {
 public:
  Loader(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan)
      : settings_(settings),
        context_(context),
        plan_(plan),
        loads_(plan.details.get<std::vector<Load>>()),
        client_(settings.endpoint, context.cancel) {}

  /// The mark is in the id of each of the piece's rows.
  void Apply(const std::string& mark, std::span<const Batch> batches, RejectSink& rejects) override {
    const std::string hash = StableHash(context_.run_id + mark);
    std::from_chars(hash.data(), hash.data() + hash.size(), number_, 16);
    for (const Batch& batch : batches) {
      const TableSchema& table = plan_.targets[batch.table].schema;
      const Load& load = loads_[batch.table];
      if (load.action == Action::kNumber ||
          (load.action == Action::kInsert && !(load.owns_ids && context_.recovered))) {
        Store(Verb::kInsert, batch);
        continue;
      }
      const NetChanges net = ReduceByKey(batch, table.IndexesOf(table.primary_key));
      Store(Verb::kDelete, net.removed);
      Store(Verb::kUpdate, net.upserted);
    }
    rejects.Add(std::exchange(refused_, {}));
  }

 private:
  enum class Verb { kInsert, kUpdate, kDelete };

  void Refuse(const Batch& batch, int64_t row, std::string reason, std::string hint = {}) {
    refused_.push_back({batch.Slice(row, 1), {{.reason = std::move(reason), .hint = std::move(hint)}}});
  }

  void Store(Verb verb, const Batch& batch) {
    if (batch.size() == 0) return;
    const TableSchema& table = plan_.targets[batch.table].schema;
    const Documents documents(table, batch, loads_[batch.table], settings_.inexact);
    std::string statement;
    for (int64_t row = 0; row < batch.size(); ++row, ++number_) {
      if (const auto column = documents.BadColumn(row, verb == Verb::kDelete)) {
        const TextColumn text = FormatText(*batch.rows->column(static_cast<int>(*column))->Slice(row, 1));
        Refuse(batch, row,
               Formatted("value '{}' of column '{}' {}", Excerpt(text.cells[0]), table.columns[*column].name,
                         documents.problem(*column, row)),
               "the sink's option inexact = text stores such times and decimals as text, and round cuts times");
        continue;
      }
      statement.clear();
      if (verb == Verb::kInsert) documents.AppendDocument(row, number_, statement);
      if (verb == Verb::kUpdate) documents.AppendUpsert(row, statement);
      if (verb == Verb::kDelete) documents.AppendDelete(row, statement);
      if (statement.size() > kMostDocumentBytes) {
        Refuse(batch, row, "its document is larger than MongoDB's 16 MB");
        continue;
      }
      if (statements_.size() + statement.size() > kCommandBytes || rows_.size() == kMostStatements) Send(verb, batch);
      statements_ += statement;
      rows_.push_back(row);
    }
    Send(verb, batch);
  }

  void Send(Verb verb, const Batch& batch) {
    if (rows_.empty()) return;
    const Load& load = loads_[batch.table];
    const std::vector<Value> statements = SplitDocuments(statements_);
    Document command =
        load.into.Command(verb == Verb::kInsert ? "insert" : (verb == Verb::kUpdate ? "update" : "delete"));
    command.AddFlag("ordered", false)
        .AddArray(verb == Verb::kInsert ? "documents" : (verb == Verb::kUpdate ? "updates" : "deletes"), statements);
    const Document answer = client_.Change(load.into.database, std::move(command));
    FailPoint("mongodb.sent");
    const std::vector<Value> errors = answer["writeErrors"].items();
    const std::set<std::string> stored =
        verb == Verb::kInsert && context_.recovered ? StoredAmong(load, statements, errors) : std::set<std::string>();
    for (const Value error : errors) {
      const auto index = static_cast<size_t>(error["index"].integer());
      const Code code = CodeOf(error["code"].integer());
      std::string message(error["errmsg"].text());
      if (message.empty())
        message = Formatted("MongoDB's error {}", error["code"].integer());  // it tells only so many in full
      if (code == Code::kTransient || code == Code::kAccess)
        throw Error(code, Formatted("writing {}: {}", load.collection.ToString(), message));
      if (stored.contains(std::string(statements.at(index).bytes))) continue;
      Refuse(
          batch, rows_.at(index), message,
          code == Code::kConflict && verb == Verb::kInsert ? "mode upsert replaces the document of the same key" : "");
    }
    statements_.clear();
    rows_.clear();
  }

  /// The documents that have the ids of refused ones. One that is the same to the byte is an earlier attempt's.
  std::set<std::string> StoredAmong(const Load& load, const std::vector<Value>& documents,
                                    const std::vector<Value>& errors) {
    std::set<std::string> stored;
    if (errors.empty()) return stored;
    const std::vector<Value> ids(std::from_range, errors | std::views::transform([&](Value error) {
                                                    return documents.at(error["index"].integer())[kIdField];
                                                  }));
    client_.Find(load.into, Document().Add(kIdField, Document().AddArray("$in", ids)), {});
    for (std::string bytes = client_.Next(kCommandBytes); !bytes.empty(); bytes = client_.Next(kCommandBytes)) {
      for (const Value document : SplitDocuments(bytes)) stored.emplace(document.bytes);
    }
    return stored;
  }

  const SinkSettings& settings_;
  RunContext context_;
  const SinkPlan& plan_;
  std::vector<Load> loads_;
  Client client_;
  uint64_t number_ = 0;
  std::string statements_;     ///< Of the next command, one after another.
  std::vector<int64_t> rows_;  ///< For each of those.
  std::vector<CheckedBatch> refused_;
};

}  // namespace

std::unique_ptr<Writer> MakeWriter(const SinkSettings& settings, const RunContext& context, const SinkPlan& plan,
                                   RejectSink& rejects) {
  return std::make_unique<store::DirectWriter>(MakePieceLoader(settings, context, plan), rejects);
}

std::unique_ptr<PieceLoader> MakePieceLoader(const SinkSettings& settings, const RunContext& context,
                                             const SinkPlan& plan) {
  return std::make_unique<Loader>(settings, context, plan);
}

}  // namespace culvert::mongodb
