#include "connectors/iceberg/table.h"

#include <algorithm>

#include "base/formatted.h"

namespace culvert::iceberg {
namespace {

using lake::Member;

[[noreturn]] void Refuse(const std::string& feature) {
  throw Error(Code::kJob, Formatted("it uses {}, which culvert lacks", feature));
}

}  // namespace

void Table::Refresh() {
  lake::Properties unused;
  std::optional<Metadata> now = keeper_.Load(id_, unused);
  if (!now || Member(now->json(), "table-uuid") != Member(metadata_.json(), "table-uuid"))
    throw Error(Code::kFailed, Formatted("table '{}' has been dropped", id_.ToString()), "start anew with --fresh");
  metadata_ = *std::move(now);
}

Strings Table::key() const {
  const Json& schema = metadata_.Schema(schema_id());
  const Fields all = ParseSchema(schema);
  Strings names;
  for (const Json& id : Member(schema, "identifier-field-ids")) {
    const Field* field = lake::FindField(all, id);
    if (field == nullptr) return {};  // it lies within a struct
    names.push_back(field->name);
  }
  return names;
}

void Table::CheckReadable() const {
  const int version = metadata_.json().at("format-version");
  if (version != 1 && version != 2) Refuse(Formatted("format version {}", version));
  if (!metadata_.Property("encryption.key-id").empty()) Refuse("encryption");
}

void Table::CheckWritable() const {
  CheckReadable();
  if (metadata_.json()["format-version"] == 1)
    throw Error(Code::kJob, "it has format version 1, which culvert only reads",
                "set its property format-version to 2");
  if (const std::string format = metadata_.Property("write.format.default", "parquet"); Lower(format) != "parquet")
    Refuse("write.format.default = " + format);
  for (const char* key : {"write.data.path", "write.metadata.path", "write.location-provider.impl"}) {
    if (!metadata_.Property(key).empty()) Refuse(key);
  }
  const Fields all = ParseSchema(metadata_.Schema(schema_id()));
  for (const PartitionField& field : metadata_.spec().fields) {
    if (!field.is_known()) Refuse("the partition transform " + field.transform);
    if (!field.is_void() && lake::FindField(all, field.source.id) == nullptr) Refuse("partitions by a nested column");
  }
}

bool Table::HasRows() {
  return std::ranges::any_of(Manifests(), [](const Json& manifest) {
    return manifest["content"] == 0 && (manifest["added_files_count"] != 0 || manifest["existing_files_count"] != 0);
  });
}

Strings Table::PartitionColumns() const {
  Strings names;
  for (const PartitionField& field : metadata_.spec().fields) {
    if (field.is_identity()) names.push_back(field.source.name);
  }
  return names;
}

int64_t Table::target_file_bytes() const {
  return std::max<int64_t>(metadata_.Number("write.target-file-size-bytes", 512 << 20), 1);
}

std::unique_ptr<lake::FileWriter> Table::BeginFile(int spec_id, const Values& partition, Fields fields) {
  const std::string folder = spec_id < 0 ? lake::WorkFolder(location(), context_.run_id) + "/keys"
                                         : location() + "/data" + metadata_.SpecOf(spec_id).FolderOf(partition);
  return std::make_unique<lake::FileWriter>(*storage_, context_, location(), folder, std::move(fields),
                                            Lower(metadata_.Property("write.parquet.compression-codec", "snappy")));
}

void Table::AddFile(lake::FileWriter& writer, const Fields& fields, const Entry& like, Delta& delta, bool has_deletes) {
  const lake::WrittenFile file = writer.Close();
  lake::Publish(*storage_, file.hidden, file.location);
  delta.scratch.push_back(file.location);
  delta.added.push_back(Entry::Of(file, fields, like.spec_id, like.partition, has_deletes ? like.path : ""));
}

bool Table::Swap(const Json& updates) {
  storage_->Sync();
  std::optional<Metadata> next = keeper_.Swap(id_, metadata_, updates);
  if (!next) return false;
  metadata_ = *std::move(next);
  return true;
}

void Table::Alter(Fields fields) {
  const int64_t base = schema_id();
  const Json key_ids = Member(metadata_.Schema(base), "identifier-field-ids");
  for (const Field& old : FieldsOf(base)) {
    const auto is_source = [&](const Json& spec) {
      return std::ranges::any_of(spec.at("fields"), [&](const Json& field) { return field.at("source-id") == old.id; });
    };
    if (lake::FindField(fields, old.id) == nullptr &&
        (std::ranges::contains(key_ids, Json(old.id)) ||
         std::ranges::any_of(metadata_.json()["partition-specs"], is_source)))
      throw Error(Code::kFailed,
                  Formatted("column '{}' is in its key or names partitions, so it must stay as it is", old.name));
  }
  lake::RetryConflicts(context_, [&] {
    Refresh();
    if (schema_id() != base) throw Error(Code::kContention, "another writer changed its columns at the same time");
    int last_id = metadata_.json().at("last-column-id");
    int64_t last_schema = 0;
    for (const Json& schema : metadata_.json()["schemas"])
      last_schema = std::max(last_schema, schema.value("schema-id", int64_t{0}));
    Fields numbered = fields;
    for (Field& field : numbered) {
      if (field.id < 0) field.Number(last_id);
    }
    const Json wanted = SchemaToJson(numbered, last_schema + 1, key_ids);
    // A REST catalog does not add a schema that the table has had before.
    for (const Json& old : metadata_.json()["schemas"]) {
      if (SchemaToJson(ParseSchema(old), last_schema + 1, Member(old, "identifier-field-ids")) == wanted)
        return Swap(Json::array({{{"action", "set-current-schema"}, {"schema-id", old.value("schema-id", 0)}}}));
    }
    return Swap({{{"action", "add-schema"}, {"schema", wanted}, {"last-column-id", last_id}},
                 {{"action", "set-current-schema"}, {"schema-id", -1}}});
  });
}

bool Table::CanPromote(const Field& from, const Field& to) const {
  if ((from.native == "int" && to.native == "long") || (from.native == "float" && to.native == "double")) return true;
  if (!arrow::is_decimal(from.type->id()) || !arrow::is_decimal(to.type->id())) return false;
  return As<arrow::DecimalType>(*from.type).scale() == As<arrow::DecimalType>(*to.type).scale();
}

}  // namespace culvert::iceberg
