// Putting rows into buckets and files.
#include <algorithm>
#include <unordered_map>

#include "base/formatted.h"
#include "base/log_scope.h"
#include "connectors/paimon/table.h"

namespace culvert::paimon {
namespace {

constexpr uint32_t kHashSeed = 42;
constexpr int kFirstKeyId = INT32_MAX / 2;

std::unique_ptr<lake::FileWriter> BeginFile(Table& table, const Bucket& bucket) {
  const Schema& schema = table.schema();
  Fields fields = schema.key;
  for (Field& field : fields) {
    field.name.insert(0, "_KEY_");
    field.id += kFirstKeyId;
  }
  if (!fields.empty()) fields.append_range(ChangeFields());
  fields.append_range(schema.fields);
  return std::make_unique<lake::FileWriter>(table.storage(), table.context(), table.location(),
                                            JoinPath(table.location(), schema.FolderOf(bucket.first, bucket.second)),
                                            std::move(fields), Lower(schema.Option("file.compression", "snappy")));
}

/// Paimon takes NaN for the greatest number, so bounds that leave it out would hide it.
Json StatisticsOf(std::span<const lake::ColumnStatistics> columns, const Fields& fields) {
  Values lower;
  Values upper;
  Json nulls = Json::array();
  for (const auto& column : columns) {
    lower.push_back(column.nans > 0 ? Value() : column.lower);
    upper.push_back(column.nans > 0 ? Value() : column.upper);
    nulls.push_back(column.nulls);
  }
  return Statistics(lower, upper, nulls, fields);
}

/// The record of a file of a table without a key; the others' have more to say.
lake::NewFile Describe(const lake::WrittenFile& file, const Schema& schema, const Bucket& bucket, bool is_compacted) {
  const int64_t first = lake::TakeNumbers(file.rows);
  const Json details{{"_FILE_NAME", BaseName(file.location)},
                     {"_FILE_SIZE", file.bytes},
                     {"_ROW_COUNT", file.rows},
                     {"_MIN_KEY", lake::Binary(StoreRow({}, {}))},
                     {"_MAX_KEY", lake::Binary(StoreRow({}, {}))},
                     {"_KEY_STATS", StatisticsOf(std::span(file.columns).first(schema.key.size()), schema.key)},
                     {"_VALUE_STATS", StatisticsOf(std::span(file.columns).last(schema.fields.size()), schema.fields)},
                     {"_MIN_SEQUENCE_NUMBER", first},
                     {"_MAX_SEQUENCE_NUMBER", first + file.rows - 1},
                     {"_SCHEMA_ID", schema.id()},
                     {"_LEVEL", 0},
                     {"_EXTRA_FILES", Json::array()},
                     {"_CREATION_TIME", NowMs()},
                     {"_DELETE_ROW_COUNT", 0},
                     {"_FILE_SOURCE", is_compacted ? 1 : 0}};
  return {file.location, file.hidden,
          Entry{.bucket = bucket, .total_buckets = schema.buckets(), .packed = lake::Pack(details)}.ToRecord()};
}

/// Where buckets are dynamic: the bucket of each key's hash in one partition. New keys fill one bucket after another.
class HashIndex {
 public:
  /// Takes in what other writers have added.
  void Update(Table& table, const std::string& partition) {
    for (const auto& [bucket, file] : table.IndexOf(table.Latest())) {
      if (bucket.first != partition || std::exchange(files_[bucket.second], file["_FILE_NAME"]) == file["_FILE_NAME"])
        continue;
      for (const int32_t hash : table.ReadHashes(file)) {
        if (buckets_.emplace(hash, bucket.second).second) ++sizes_[bucket.second];
      }
    }
    capacity_ = std::max<int64_t>(table.schema().Number("dynamic-bucket.target-row-num", 2'000'000), 1);
    most_buckets_ = table.schema().Number("dynamic-bucket.max-buckets", -1);
  }

  int BucketOf(int32_t hash) {
    if (const auto known = buckets_.find(hash); known != buckets_.end()) return known->second;
    while (sizes_[filling_] >= capacity_) ++filling_;
    const int64_t limit = most_buckets_ > 0 ? most_buckets_ : INT16_MAX;
    const auto bucket = static_cast<int>(filling_ < limit ? filling_ : static_cast<uint32_t>(hash) % limit);
    ++sizes_[bucket];
    added[bucket].push_back(hash);
    return buckets_[hash] = bucket;
  }

  std::map<int, std::vector<int32_t>> added;

 private:
  std::unordered_map<int32_t, int> buckets_;
  std::map<int, int64_t> sizes_;
  std::map<int, Json> files_;
  int64_t capacity_ = 0;
  int64_t most_buckets_ = 0;
  int filling_ = 0;
};

class Layout final : public lake::Layout {
 public:
  explicit Layout(Table& table) : table_(table), schema_(table.schema()) {
    for (const Entry& file : table.FilesOf(table.Latest())) {
      last_sequence_ = std::max(last_sequence_, file.last_sequence);
      if (file.total_buckets == schema_.buckets() || (file.total_buckets < 0 && schema_.buckets() < 0)) continue;
      throw Error(Code::kFailed,
                  Formatted("'{}' has files from before its number of buckets was changed", table.location()),
                  "overwrite it with its own rows first");
    }
  }

  bool has_one_group() const override {
    return schema_.partition.empty() && schema_.buckets() <= 1 && !table_.needs_one_writer();
  }
  int64_t target_file_bytes() const override { return schema_.target_file_bytes(); }

  /// A group's values are its partition's, and its bucket.
  std::vector<int32_t> GroupsOf(const arrow::RecordBatch& rows) override {
    const arrow::ArrayVector partition =
        Unwrap(rows.SelectColumns(PlacesOf(schema_.partition, schema_.fields)))->columns();
    const arrow::ArrayVector hashed =
        Unwrap(rows.SelectColumns(PlacesOf(schema_.bucket_key, schema_.fields)))->columns();
    const int buckets = schema_.buckets();
    const bool is_dynamic = table_.needs_one_writer();
    std::vector<int32_t> groups(rows.num_rows());
    Values group;
    Values key(hashed.size());
    std::string bytes;
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      group.clear();
      for (const ArrayPtr& column : partition) group.push_back(lake::ValueAt(*column, row));
      int bucket = 0;
      if (buckets > 1 || is_dynamic) {
        for (size_t i = 0; i < key.size(); ++i) key[i] = lake::ValueAt(*hashed[i], row);
        EncodeRow(key, schema_.bucket_key, bytes);
        const int32_t hash = lake::Murmur3(bytes, kHashSeed);
        bucket = is_dynamic ? IndexOf(group).BucketOf(hash) : std::abs(hash % buckets);
      }
      group.emplace_back(Int128{bucket});
      groups[row] = groups_.Find(group);
    }
    return groups;
  }

  std::unique_ptr<lake::FileWriter> Begin(int32_t group) override { return BeginFile(table_, BucketOf(group)); }
  void End(int32_t group, lake::FileWriter& file) override {
    files.push_back(Describe(file.Close(), schema_, BucketOf(group), /*is_compacted=*/false));
  }

  void WriteChanges(std::span<const Batch> batches) override {
    Batch all = Concatenate(batches);
    const TextColumn keys =
        lake::OrderedKeys(Unwrap(all.rows->SelectColumns(PlacesOf(schema_.key, schema_.fields)))->columns());
    const std::vector<int32_t> groups = has_one_group() ? std::vector<int32_t>(all.size()) : GroupsOf(*all.rows);
    const auto place_of = [&](int64_t row) { return std::pair(groups[row], keys.cells[row]); };
    std::vector order(std::from_range, std::views::iota(int64_t{0}, all.size()));
    if (std::ranges::adjacent_find(order, std::greater_equal(), place_of) != order.end()) {
      std::ranges::reverse(order);  // so that the last change of a key comes first
      std::ranges::stable_sort(order, {}, place_of);
      order.erase(std::ranges::unique(order, {}, place_of).begin(), order.end());
      all = all.Take(order);
    }
    const lake::RowsPtr changes = AsChanges(all);
    constexpr int64_t kRowsAtOnce = 8192;
    for (int64_t first = 0, end = 0; first < all.size(); first = end) {
      while (end < std::min(all.size(), first + kRowsAtOnce) && groups[order[end]] == groups[order[first]]) ++end;
      const Bucket bucket = BucketOf(groups[order[first]]);
      if (open_ &&
          (open_->bucket() != bucket || keys.cells[order[first]] <= last_key_ || open_->bytes() >= target_file_bytes()))
        CloseChanges();
      if (!open_) open_.emplace(table_, bucket, 0);
      open_->Write(*changes->Slice(first, end - first));
      last_key_ = keys.cells[order[end - 1]];
    }
  }

  void CloseChanges() override {
    if (open_) files.push_back(open_->Close(/*is_compacted=*/false));
    open_.reset();
  }

  void EndEpoch() override {
    groups_ = {};
    for (const Values& partition : std::exchange(updated_, {})) {
      for (auto& [bucket, hashes] : std::exchange(indexes_[partition].added, {})) {
        lake::FileWriter writer(table_.storage(), table_.context(), table_.location(),
                                lake::WorkFolder(table_.location(), table_.context().run_id) + "/keys", HashFields(),
                                "none");
        const int64_t count = std::ssize(hashes);
        writer.Write(*lake::MakeRows(HashFields(),
                                     {std::make_shared<arrow::Int32Array>(count, arrow::Buffer::Wrap(hashes))}, count));
        const lake::WrittenFile file = writer.Close();
        files.push_back({file.location,
                         file.hidden,
                         {{"_PARTITION", lake::Binary(StoreRow(partition, schema_.partition))}, {"_BUCKET", bucket}}});
      }
    }
  }

 private:
  Bucket BucketOf(int32_t group) const {
    if (has_one_group()) return {StoreRow({}, {}), 0};
    return {StoreRow(groups_.at(group), schema_.partition), static_cast<int>(lake::ToInt64(groups_.at(group).back()))};
  }

  HashIndex& IndexOf(const Values& partition) {
    HashIndex& index = indexes_[partition];
    if (updated_.insert(partition).second) index.Update(table_, StoreRow(partition, schema_.partition));
    return index;
  }

  /// Sequence numbers follow the clock, so a row outranks what other writers have stored since this one began.
  lake::RowsPtr AsChanges(const Batch& batch) const {
    const int64_t first = lake::TakeNumbers(batch.size(), last_sequence_);
    std::vector<int8_t> kinds(batch.size());
    for (int64_t row = 0; row < batch.size(); ++row) kinds[row] = batch.removes(row) ? kDeleteKind : kInsertKind;
    arrow::ArrayVector columns = batch.rows->columns();
    columns.push_back(std::make_shared<arrow::Int64Array>(
        batch.size(),
        arrow::Buffer::FromVector(std::vector(std::from_range, std::views::iota(first, first + batch.size())))));
    columns.push_back(std::make_shared<arrow::Int8Array>(batch.size(), arrow::Buffer::FromVector(std::move(kinds))));
    Fields fields = schema_.fields;
    fields.append_range(ChangeFields());
    return lake::MakeRows(fields, std::move(columns), batch.size());
  }

  Table& table_;
  const Schema& schema_;
  int64_t last_sequence_ = 0;
  lake::Groups groups_;
  std::map<Values, HashIndex> indexes_;
  std::set<Values> updated_;  ///< The partitions whose index has been used in this epoch.
  std::optional<BucketWriter> open_;
  std::string last_key_;
};

}  // namespace

const Fields& HashFields() {
  static const Fields fields{{.id = 1, .name = "hash", .required = true, .type = arrow::int32()}};
  return fields;
}

std::unique_ptr<lake::Layout> Table::MakeLayout(const Strings& /*key*/) { return std::make_unique<Layout>(*this); }

BucketWriter::BucketWriter(Table& table, Bucket bucket, int level)
    : schema_(table.schema()),
      bucket_(std::move(bucket)),
      level_(level),
      key_(PlacesOf(schema_.key, schema_.fields)),
      file_(BeginFile(table, bucket_)) {}

Values BucketWriter::KeyAt(const arrow::RecordBatch& rows, int64_t row) const {
  return {std::from_range,
          key_ | std::views::transform([&](int column) { return lake::ValueAt(*rows.column(column), row); })};
}

void BucketWriter::Write(const arrow::RecordBatch& rows) {
  if (key_.empty()) return file_->Write(rows);
  if (first_key_.empty()) first_key_ = KeyAt(rows, 0);
  last_key_ = KeyAt(rows, rows.num_rows() - 1);
  const int values = rows.num_columns() - 2;
  const auto* kinds = rows.column_data(values + 1)->GetValues<int8_t>(1);
  deletes_ += std::count_if(kinds, kinds + rows.num_rows(), [](int8_t kind) { return kind % 2 != 0; });
  std::vector<int> columns = key_;
  columns.append_range(std::array{values, values + 1});
  columns.append_range(std::views::iota(0, values));
  file_->Write(*Unwrap(rows.SelectColumns(columns)));
}

lake::NewFile BucketWriter::Close(bool is_compacted) {
  const lake::WrittenFile written = file_->Close();
  lake::NewFile file = Describe(written, schema_, bucket_, is_compacted);
  if (key_.empty()) return file;
  const lake::ColumnStatistics& sequence = written.columns[key_.size()];
  file.entry["_FILE"].update({{"_MIN_KEY", lake::Binary(StoreRow(first_key_, schema_.key))},
                              {"_MAX_KEY", lake::Binary(StoreRow(last_key_, schema_.key))},
                              {"_MIN_SEQUENCE_NUMBER", lake::ToInt64(sequence.lower)},
                              {"_MAX_SEQUENCE_NUMBER", lake::ToInt64(sequence.upper)},
                              {"_LEVEL", level_},
                              {"_DELETE_ROW_COUNT", deletes_}});
  return file;
}

}  // namespace culvert::paimon
