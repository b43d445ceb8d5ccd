// Putting rows into partitions and files.

#include "connectors/iceberg/table.h"
#include "data/row_keys.h"

namespace culvert::iceberg {
namespace {

/// Of rows that are applied by key, it writes the last of each key in a data file, or the key in a file of removals.
/// The entry's "turns" have the first row of each call, and a number that orders the calls. The commit does the rest.
class Layout final : public lake::Layout {
 public:
  Layout(Table& table, const Strings& key)
      : table_(table),
        fields_(table.fields()),
        spec_(table.metadata().spec()),
        key_(lake::ToTable(fields_).IndexesOf(key)),
        key_fields_(lake::Select(fields_, key)) {}

  bool has_one_group() const override { return spec_.is_unpartitioned(); }
  int64_t target_file_bytes() const override { return table_.target_file_bytes(); }

  std::vector<int32_t> GroupsOf(const arrow::RecordBatch& rows) override {
    arrow::ArrayVector sources;
    for (const auto& field : spec_.fields) {
      const Field* source = lake::FindField(fields_, field.source.id);
      sources.push_back(field.is_void() ? nullptr : rows.columns()[source - fields_.data()]);
    }
    std::vector<int32_t> groups(rows.num_rows());
    Values partition(sources.size());
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      for (size_t i = 0; i < sources.size(); ++i) {
        if (sources[i] != nullptr) partition[i] = spec_.fields[i].Apply(lake::ValueAt(*sources[i], row));
      }
      groups[row] = groups_.Find(partition);
    }
    return groups;
  }

  std::unique_ptr<lake::FileWriter> Begin(int32_t group) override {
    return table_.BeginFile(spec_.id, PartitionOf(group), fields_);
  }

  void End(int32_t group, lake::FileWriter& writer) override {
    const lake::WrittenFile file = writer.Close();
    files.push_back(
        {file.location, file.hidden, Entry::Of(file, fields_, spec_.id, PartitionOf(group)).ToJson(table_.metadata())});
  }

  void WriteChanges(std::span<const Batch> batches) override {
    const int64_t turn = lake::TakeNumbers(1);
    const auto [removed, upserted] = ReduceByKey(Concatenate(batches), key_);
    if (removed.size() > 0) {
      const auto writer = table_.BeginFile(-1, {}, key_fields_);
      writer->Write(*Unwrap(removed.rows->SelectColumns({key_.begin(), key_.end()})));
      const lake::WrittenFile file = writer->Close();
      files.push_back({file.location, file.hidden, {{"rows", file.rows}, {"turns", Json::array({{0, turn}})}}});
    }
    if (upserted.size() == 0) return;
    if (has_one_group()) return Append(0, turn, *upserted.rows);
    std::map<int32_t, std::vector<int64_t>> rows;
    for (const auto [row, group] : std::views::enumerate(GroupsOf(*upserted.rows))) rows[group].push_back(row);
    for (const auto& [group, indexes] : rows) Append(group, turn, *upserted.Take(indexes).rows);
  }

  void CloseChanges() override {
    if (open_ == nullptr) return;
    End(open_group_, *std::exchange(open_, nullptr));
    files.back().entry["turns"] = std::exchange(turns_, {});
  }

  void EndEpoch() override { groups_ = {}; }

 private:
  Values PartitionOf(int32_t group) const { return has_one_group() ? Values(spec_.fields.size()) : groups_.at(group); }

  void Append(int32_t group, int64_t turn, const arrow::RecordBatch& rows) {
    if (open_ != nullptr && (group != open_group_ || open_->bytes() >= target_file_bytes())) CloseChanges();
    if (open_ == nullptr) open_ = Begin(group);
    open_group_ = group;
    turns_.push_back({open_->rows(), turn});
    open_->Write(rows);
  }

  Table& table_;
  Fields fields_;
  Spec spec_;
  std::vector<size_t> key_;
  Fields key_fields_;
  lake::Groups groups_;
  std::unique_ptr<lake::FileWriter> open_;
  int32_t open_group_ = 0;
  Json turns_;
};

}  // namespace

std::unique_ptr<lake::Layout> Table::MakeLayout(const Strings& key) { return std::make_unique<Layout>(*this, key); }

}  // namespace culvert::iceberg
