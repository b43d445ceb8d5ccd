#include "connectors/redis/writer.h"

#include <algorithm>
#include <bit>

#include "base/formatted.h"
#include "data/format_bytes.h"

namespace culvert::redis {
namespace {

/// A slice's commands fit a socket's buffer, so the next is made while the server works on it.
constexpr int64_t kSliceRows = 2048;
constexpr int64_t kSliceBytes = 512 << 10;

/// Timestamps are in ISO form, as they are in JSON.
TextColumn FormatValue(const arrow::Array& array) {
  if (array.type_id() != arrow::Type::TIMESTAMP) return FormatBytes(array);
  TextColumn text = FormatJson(array);
  for (Cell& cell : text.cells) cell = cell.starts_with('"') ? cell.substr(1, cell.size() - 2) : Cell();
  return text;
}

/// It may say so of different ones, whose hashes are equal.
bool HasRepeats(Cells keys) {
  std::vector<size_t> seen(std::bit_ceil(2 * keys.size()));
  for (const Cell key : keys) {
    const size_t hash = std::hash<Cell>()(key) | 1;
    size_t place = (hash >> 1) & (seen.size() - 1);
    for (; seen[place] != 0; place = (place + 1) & (seen.size() - 1)) {
      if (seen[place] == hash) return true;
    }
    seen[place] = hash;
  }
  return false;
}

/// Some rows, and the commands for them. A command's tag is its row.
struct Slice {
  Batch batch;
  Commands commands;
  RowErrors errors;
  std::vector<int> field_counts;  ///< By row, of a fresh load's hashes.
  bool is_one_command = false;
};

class Encoder {
 public:
  Encoder(const Load& load, const TableSchema& table, Slice& slice)
      : load_(load),
        table_(table),
        slice_(slice),
        batch_(slice.batch),
        out_(slice.commands),
        keys_(load.key.Format(*batch_.rows)),
        fields_(Column(load.field)),
        scores_(Column(load.score)),
        seconds_(std::to_string(load.expiry_seconds)) {
    if (load.value >= 0) {
      values_ = Column(load.value);
    } else if (load.type == DataType::kStream || (load.type == DataType::kHash && load.field < 0)) {
      for (const size_t column : load.columns) columns_.push_back(Column(static_cast<int>(column)));
    } else {
      FormatDocuments();
    }
  }

  /// All rows in one command, which spares the server much of its work. Returns false if they need one each.
  bool RunAsOne() {
    const auto has_null = [](const TextColumn& text) { return std::ranges::any_of(text.cells, IsNull); };
    if (load_.type != DataType::kString || load_.expiry_seconds > 0 || load_.keeps_expiry || !batch_.kinds.empty() ||
        has_null(keys_) || has_null(values_) || (load_.is_fresh && HasRepeats(keys_.cells)))
      return false;
    out_.Begin(load_.is_fresh ? "MSETNX" : "MSET", keys_.cells[0], 2 * keys_.cells.size() - 1);
    for (size_t row = 0; row < keys_.cells.size(); ++row) {
      if (row > 0) out_.Add(keys_.cells[row]);
      out_.Add(values_.cells[row]);
    }
    return true;
  }

  void Run() {
    slice_.field_counts.assign(batch_.size(), 0);
    for (int64_t row = 0; row < batch_.size(); ++row) {
      const bool removes = batch_.removes(row) && load_.type != DataType::kStream;
      if (IsNull(keys_.cells[row]) || (load_.field >= 0 && IsNull(fields_.cells[row]))) {
        slice_.errors.push_back({.row = row, .reason = "a value that its key or field is made of is NULL, or no date"});
      } else if (removes) {
        if (!IsOverwritten(row)) Remove(row, keys_.cells[row]);
      } else if (values_.cells.empty()) {
        StoreFields(row, keys_.cells[row]);
      } else if (!IsNull(values_.cells[row])) {
        StoreValue(row, keys_.cells[row], values_.cells[row]);
      } else if (is_addressed()) {
        Remove(row, keys_.cells[row]);
      } else {
        slice_.errors.push_back({.row = row, .column = load_.value, .reason = "is NULL, which Redis cannot hold"});
      }
    }
  }

 private:
  /// Whether a row is found without its value.
  bool is_addressed() const { return load_.type == DataType::kString || load_.type == DataType::kHash; }

  TextColumn Column(int index) const { return index < 0 ? TextColumn() : FormatValue(*batch_.rows->column(index)); }

  void FormatDocuments() {
    TableSchema table{.columns = table_.columns};
    table.Project(load_.columns);
    const std::vector<int> indexes(load_.columns.begin(), load_.columns.end());
    AppendJsonLines(table, *Unwrap(batch_.rows->SelectColumns(indexes)), documents_);
    for (Cell rest = documents_; !rest.empty(); rest.remove_prefix(values_.cells.back().size() + 1))
      values_.cells.push_back(rest.substr(0, rest.find('\n')));
  }

  /// An update that keeps its place need not empty it first, which readers would see.
  bool IsOverwritten(int64_t row) const {
    const auto stays = [&](const TextColumn& text) {
      return text.cells.empty() || text.cells[row] == text.cells[row + 1];
    };
    return row + 1 < batch_.size() && batch_.kind(row + 1) == RowKind::kUpdateAfter && stays(keys_) && stays(fields_) &&
           load_.type != DataType::kList && (is_addressed() || stays(values_));
  }

  void Remove(int64_t row, Cell key) {
    if (load_.field >= 0) {
      out_.Add("HDEL", key, {fields_.cells[row]}, row);
    } else if (is_addressed()) {
      out_.Add("DEL", key, {}, row);
    } else if (const Cell value = values_.cells[row]; IsNull(value)) {
      return;  // it was never stored
    } else if (load_.type == DataType::kList) {
      out_.Add("LREM", key, {"1", value}, row);
    } else {
      out_.Add(load_.type == DataType::kSet ? "SREM" : "ZREM", key, {value}, row);
    }
  }

  void StoreValue(int64_t row, Cell key, Cell value) {
    if (load_.type == DataType::kString) {
      const bool expires = load_.expiry_seconds > 0;
      out_.Begin("SET", key, 1 + (load_.is_fresh ? 1 : 0) + (expires ? 2 : 0) + (load_.keeps_expiry ? 1 : 0), row);
      out_.Add(value);
      if (load_.is_fresh) out_.Add("NX");
      if (load_.keeps_expiry) out_.Add("KEEPTTL");
      if (!expires) return;
      out_.Add("EX");
      out_.Add(seconds_);
    } else if (load_.type == DataType::kHash) {
      out_.Add("HSET", key, {fields_.cells[row], value}, row);
      slice_.field_counts[row] = 1;
    } else if (load_.type == DataType::kSortedSet) {
      const Cell score = load_.score < 0 ? "1" : scores_.cells[row];
      if (IsNull(score))
        slice_.errors.push_back({.row = row, .column = load_.score, .reason = "is NULL, which is no score"});
      if (!IsNull(score)) out_.Add("ZADD", key, {score, value}, row);
    } else if (load_.type == DataType::kStream) {
      out_.Add("XADD", key, {"*", table_.columns[load_.value].name, value}, row);
    } else {
      out_.Add(load_.type == DataType::kSet ? "SADD" : (load_.pushes_left ? "LPUSH" : "RPUSH"), key, {value}, row);
    }
  }

  /// A NULL has no field.
  void StoreFields(int64_t row, Cell key) {
    const auto is_null = [&](const TextColumn& column) { return IsNull(column.cells[row]); };
    const size_t nulls = std::ranges::count_if(columns_, is_null);
    const size_t values = columns_.size() - nulls;
    const bool is_stream = load_.type == DataType::kStream;
    const bool has_kind = is_stream && table_.has_changes;
    if (values == 0 && !has_kind) {
      slice_.errors.push_back({.row = row, .reason = "all of its values are NULL, and Redis cannot hold that"});
      return;
    }
    out_.Begin(is_stream ? "XADD" : "HSET", key, 2 * values + (is_stream ? 1 : 0) + (has_kind ? 2 : 0), row);
    if (is_stream) out_.Add("*");
    if (has_kind) {
      out_.Add("_op");
      out_.Add(Lower(kRowKindNames.at(static_cast<size_t>(batch_.kind(row)))));
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (is_null(columns_[i])) continue;
      out_.Add(table_.columns[load_.columns[i]].name);
      out_.Add(columns_[i].cells[row]);
    }
    slice_.field_counts[row] = static_cast<int>(values);
    if (is_stream || nulls == 0 || load_.is_fresh) return;
    out_.Begin("HDEL", key, nulls, row);
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (is_null(columns_[i])) out_.Add(table_.columns[load_.columns[i]].name);
    }
  }

  const Load& load_;
  const TableSchema& table_;
  Slice& slice_;
  const Batch& batch_;
  Commands& out_;
  TextColumn keys_;
  TextColumn fields_;
  TextColumn scores_;
  std::string seconds_;
  TextColumn values_;
  std::vector<TextColumn> columns_;
  std::string documents_;
};

class PipelinedWriter final : public Writer {
 public:
  PipelinedWriter(const Endpoint& endpoint, const RunContext& context, const SinkPlan& plan, std::vector<Load> loads,
                  RejectSink& rejects)
      : plan_(plan), loads_(std::move(loads)), rejects_(rejects), cluster_(endpoint, context.cancel) {
    for (Load& load : loads_) load.is_fresh &= !context.recovered;
  }

  void Write(const Batch& batch) override {
    const int64_t rows = std::clamp<int64_t>(kSliceBytes * batch.size() / (batch.Bytes() + 1), 1, kSliceRows);
    for (int64_t row = 0; row < batch.size(); row += rows) {
      next_.batch = batch.Slice(row, std::min(rows, batch.size() - row));
      Encoder encoder(loads_[batch.table], plan_.targets[batch.table].schema, next_);
      next_.is_one_command = may_join_ && cluster_.IsSingle() && encoder.RunAsOne();
      if (!next_.is_one_command) encoder.Run();
      Flush();
      std::swap(next_, sent_);
      cluster_.Start(sent_.commands);
    }
  }

  void Flush() override {
    if (sent_.batch.rows == nullptr) return;
    const Load& load = loads_[sent_.batch.table];
    if (sent_.is_one_command) FinishOneCommand();
    // Only once a write has succeeded is it certain that the key is not another's.
    Commands expiries;
    const std::string seconds = std::to_string(load.expiry_seconds);
    cluster_.Finish(sent_.commands, [&](size_t index, Reply reply) {
      if (!Accepts(load, index, *reply) || load.expiry_seconds == 0 || load.type == DataType::kString) return;
      const Cell key = sent_.commands.KeyOf(index);
      if (expiries.size() == 0 || expiries.KeyOf(expiries.size() - 1) != key) expiries.Add("EXPIRE", key, {seconds});
    });
    cluster_.Run(expiries, [](size_t /*index*/, Reply reply) { Checked(std::move(reply)); });
    std::ranges::stable_sort(sent_.errors, {}, &RowError::row);
    const auto repeats = std::ranges::unique(sent_.errors, {}, &RowError::row);
    sent_.errors.erase(repeats.begin(), repeats.end());
    const CheckedBatch refused{std::exchange(sent_.batch, {}), std::exchange(sent_.errors, {})};
    sent_.commands.Clear();
    if (!refused.errors.empty()) rejects_.Add({&refused, 1});
  }

  std::vector<Json> Prepare() override {
    Flush();
    return {};
  }

 private:
  /// If the server has stored none of its rows, they are sent one by one, to tell which it refuses.
  void FinishOneCommand() {
    bool is_stored = false;
    cluster_.Finish(sent_.commands, [&](size_t /*index*/, Reply reply) {
      is_stored = reply->type == REDIS_REPLY_STATUS || reply->integer == 1;
      may_join_ &= !IsError(*reply);
    });
    sent_.commands.Clear();
    if (is_stored) return;
    Encoder(loads_[sent_.batch.table], plan_.targets[sent_.batch.table].schema, sent_).Run();
    cluster_.Start(sent_.commands);
  }

  bool Accepts(const Load& load, size_t index, const redisReply& reply) {
    constexpr const char* kUpsert = "use mode upsert to keep the later row";
    const int64_t row = sent_.commands.TagOf(index);
    const auto key = [&] { return Excerpt(sent_.commands.KeyOf(index)); };
    if (IsError(reply)) {
      if (!IsWrongType(reply) && !TextOf(reply).contains("float") && !TextOf(reply).contains("not a valid number"))
        throw ToError(reply);
      sent_.errors.push_back({.row = row, .reason = Formatted("key '{}': {}", key(), TextOf(reply))});
      return false;
    }
    if (!load.is_fresh) return true;
    if (reply.type == REDIS_REPLY_NIL) {
      sent_.errors.push_back(
          {.row = row, .reason = Formatted("an earlier row has the key '{}'", key()), .hint = kUpsert});
      return false;
    }
    if (load.type == DataType::kHash && reply.integer < sent_.field_counts[row])
      throw Error(Code::kFailed, Formatted("two rows have the key '{}', and one has overwritten the other", key()),
                  kUpsert);
    return true;
  }

  const SinkPlan& plan_;
  std::vector<Load> loads_;
  RejectSink& rejects_;
  Cluster cluster_;
  bool may_join_ = true;
  Slice next_;
  Slice sent_;
};

}  // namespace

std::unique_ptr<Writer> MakeWriter(const Endpoint& endpoint, const RunContext& context, const SinkPlan& plan,
                                   std::vector<Load> loads, RejectSink& rejects) {
  return std::make_unique<PipelinedWriter>(endpoint, context, plan, std::move(loads), rejects);
}

}  // namespace culvert::redis
