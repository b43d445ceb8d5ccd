// Hadoop's catalog, which is nothing but the tables' folders.

#include <algorithm>

#include "base/fail_point.h"
#include "base/formatted.h"
#include "connectors/iceberg/metadata.h"

namespace culvert::iceberg {
namespace {

using lake::Properties;
using lake::ValueOf;

/// The table's current version is the file `vN.metadata.json` with the greatest N.
class HadoopKeeper final : public Keeper {
 public:
  HadoopKeeper(lake::Storage& storage, const Properties& settings)
      : storage_(storage), warehouse_(ValueOf(settings, "warehouse")) {}

  Strings TableNames(const std::string& database) override {
    return storage_.FoldersWith(FolderOf(database), "metadata/v*.metadata.json");
  }

  std::optional<Metadata> Load(const TableId& id, Properties& /*settings*/) override {
    const std::string folder = LocationOf(id) + "/metadata";
    const Strings suffixes{".metadata.json", ".gz.metadata.json"};
    const auto version = storage_.FindLatest(folder, "v", suffixes, kHint);
    if (!version) {
      if (std::ranges::none_of(storage_.List(folder), [&](const auto& name) { return name.ends_with(suffixes[0]); }))
        return std::nullopt;
      throw Error(Code::kJob, Formatted("'{}' is a table of another kind of catalog", LocationOf(id)),
                  "name that catalog, since only it knows the table's current version");
    }
    const std::string plain = FileOf(id, *version);
    return Metadata::Read(storage_,
                          storage_.Exists(plain) ? plain : Formatted("{}/v{}{}", folder, *version, suffixes[1]));
  }

  void Create(const TableId& id, const lake::Blueprint& blueprint) override {
    Write(id, 1, Metadata::Design(blueprint, LocationOf(id)).json());
  }

  void Drop(const TableId& id) override { storage_.RemoveFolder(LocationOf(id)); }

  std::optional<Metadata> Swap(const TableId& id, const Metadata& base, const Json& updates) override {
    if (!storage_.Exists(base.file())) return std::nullopt;  // it is so old that the next name may be free again
    auto next = Write(id, std::stoll(BaseName(base.file()).substr(1)) + 1, base.After(updates));
    if (next) base.RemoveEarlier(*next, storage_);
    return next;
  }

 private:
  static constexpr const char* kHint = "version-hint.text";

  std::string FolderOf(const std::string& database) const {
    return JoinPath(warehouse_, Join(SplitTrimmed(database, '.'), "/", lake::CheckedName));
  }
  std::string LocationOf(const TableId& id) const {
    return JoinPath(FolderOf(id.database), lake::CheckedName(id.table));
  }
  std::string FileOf(const TableId& id, int64_t version) const {
    return Formatted("{}/metadata/v{}.metadata.json", LocationOf(id), version);
  }

  std::optional<Metadata> Write(const TableId& id, int64_t version, Json json) {
    if (!storage_.PutIfAbsent(FileOf(id, version), json.dump())) return std::nullopt;
    FailPoint("lake.before_hint");
    storage_.Replace(Formatted("{}/metadata/{}", LocationOf(id), kHint), std::to_string(version));
    storage_.Sync();
    return Metadata(std::move(json), FileOf(id, version));
  }

  lake::Storage& storage_;
  std::string warehouse_;
};

}  // namespace

std::unique_ptr<Keeper> MakeHadoopKeeper(lake::Storage& storage, const Properties& settings) {
  return std::make_unique<HadoopKeeper>(storage, settings);
}

}  // namespace culvert::iceberg
