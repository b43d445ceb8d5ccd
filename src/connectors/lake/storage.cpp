#include "connectors/lake/storage.h"

#include <algorithm>

#include "base/formatted.h"
#include "base/secrets.h"
#include "base/url.h"
#include "base/url_host.h"
#include "connectors/file/store.h"
#include "io/exclusive_rename.h"

namespace culvert::lake {
namespace {

constexpr const char* kSettings = "hive.hadoop.conf";

hive::Cluster ClusterOf(const Access& access) {
  Diagnostics unused;
  const Options options(access.block, hive::Cluster::Table(), unused, /*strict=*/false);
  return {options, options};
}

/// Returns the hidden name.
std::string StageBeside(const hive::Place& place, const std::string& bytes) {
  std::string hidden = JoinPath(ParentPath(place.path), Formatted(".culvert-{}.tmp", RandomId()));
  const auto file = place.files->Stage(hidden, place.path);
  file->Write(bytes);
  file->Close();
  return hidden;
}

}  // namespace

OptionTable Access::Table() { return file::Store::Table(file::System::kByPath); }

Access::Access(const Options& options, const Option& settings, const Option& folder) {
  for (const Option& option : Table()) {
    if (const ConfigNode* value = options.Node(option)) block.Set(std::string(option.key), *value);
  }
  if (const ConfigNode* value = options.Node(settings)) block.Set(kSettings, *value);
  if (const ConfigNode* value = options.Node(folder)) block.Set("hive.hadoop.conf-path", *value);
}

bool Access::Adopt(const Properties& catalog) {
  static const Properties hadoop_names = {{"s3.endpoint", "fs.s3a.endpoint"},
                                          {"s3.region", "fs.s3a.endpoint.region"},
                                          {"client.region", "fs.s3a.endpoint.region"},
                                          {"s3.access-key-id", "fs.s3a.access.key"},
                                          {"s3.access-key", "fs.s3a.access.key"},
                                          {"s3.secret-access-key", "fs.s3a.secret.key"},
                                          {"s3.secret-key", "fs.s3a.secret.key"},
                                          {"s3.session-token", "fs.s3a.session.token"},
                                          {"s3.path-style-access", "fs.s3a.path.style.access"},
                                          {"s3.path.style.access", "fs.s3a.path.style.access"}};
  ConfigNode settings = ConfigNode::Object();
  for (const auto& [key, value] : catalog) {
    if ((key.starts_with("s3.sse.") && value != "none") || key == "s3.acl" || key.starts_with("client.assume-role"))
      throw Error(Code::kJob, Formatted("the catalog's property '{}' is not supported", key), "use a bucket policy");
    if (key.contains("secret") || key.contains("token") || key == "credential") RegisterSecret(value);
    if (hadoop_names.contains(key)) settings.Set(hadoop_names.at(key), ConfigNode::String(value));
  }
  const bool has_any = !settings.children.empty();
  block.Merge(kSettings, std::move(settings));
  return has_any;
}

Address ParseAddress(const Options& options, const Option& option) {
  const Url url = ParseUrl(options.String(option));
  if (!url.user.empty() || !url.parameters.empty())
    throw options.Mistake(option, "this URL takes no credentials or parameters", "give them as options");
  const size_t plus = url.scheme.find('+');
  Address address{.scheme = plus == std::string::npos ? "file" : url.scheme.substr(plus + 1)};
  std::string path = "/" + url.path;
  if (path.ends_with('/')) path.pop_back();
  const size_t slash = std::min(path.rfind('/'), path.size());
  address.database = path.substr(std::min(slash + 1, path.size()));
  path.resize(slash);
  if (address.scheme == "file" && address.database.empty())
    throw options.Mistake(option, "the URL needs a warehouse and a database", std::string(option.help));
  address.root = address.scheme == "file" ? ToLocation(url.host + path + "/")
                                          : Formatted("{}://{}{}{}", address.scheme, HostInUrl(url.host),
                                                      url.port != 0 ? Formatted(":{}", url.port) : "", path);
  return address;
}

Strings SchemesOf(const std::string& format, std::string_view others) {
  Strings schemes{"file", "s3", "s3a", "oss", "hdfs", "webhdfs", "swebhdfs"};
  schemes.append_range(SplitTrimmed(others, ','));
  for (std::string& scheme : schemes) scheme.insert(0, format + "+");
  return schemes;
}

std::string ToLocation(std::string text) {
  if (!LooksLikeUrl(text) && !text.starts_with("file:"))
    text = "file://" + std::filesystem::absolute(text).lexically_normal().string();
  while (text.ends_with('/') && !text.ends_with("//")) text.pop_back();
  return text;
}

std::string CheckedName(const std::string& name) {
  if (name.empty() || name == "." || name == ".." || name.contains('/') || name.contains('\0'))
    throw Error(Code::kJob, Formatted("'{}' cannot name a table or a database", Excerpt(name)), "choose another name");
  return name;
}

Storage::Storage(const Access& access, const std::stop_token& cancel)
    : cluster_(ClusterOf(access)), session_(cluster_, cancel) {}

hive::Place Storage::Locate(const std::string& location) {
  hive::Place place = session_.Locate(location);
  used_.insert(place.files);
  return place;
}

bool Storage::Exists(const std::string& location) {
  const auto [files, path] = Locate(location);
  return files->Stat(path).has_value();
}

InputFilePtr Storage::Open(const std::string& location) {
  const auto [files, path] = Locate(location);
  if (const auto entry = files->Stat(path)) return files->Open(*entry);
  throw Error(Code::kFailed, Formatted("the table's file '{}' is gone", location), "its snapshot may have expired");
}

std::string Storage::Read(const std::string& location) {
  const InputFilePtr file = Open(location);
  return file->Read(0, file->size());
}

std::optional<std::string> Storage::ReadIfThere(const std::string& location) {
  const auto [files, path] = Locate(location);
  try {
    return files->Stat(path).transform([&](const FileEntry& entry) { return files->Open(entry)->Read(0, entry.size); });
  } catch (const Error&) {
    if (files->Stat(path)) throw;
    return std::nullopt;
  }
}

Strings Storage::List(const std::string& folder, FileSystem::Depth depth) {
  const auto [files, path] = Locate(folder);
  Strings names;
  for (const FileEntry& entry : files->List(path, depth))
    names.push_back(entry.path.substr(path == "/" ? 1 : path.size() + 1));
  return names;
}

Strings Storage::FoldersWith(const std::string& folder, const std::string& pattern) {
  const auto [files, path] = Locate(folder);
  std::set<std::string> names;
  for (const FileEntry& file : files->Glob(Formatted("{}/*/{}", path, pattern)))
    names.insert(SplitTrimmed(file.path.substr(path.size() + 1), '/')[0]);
  return {std::from_range, names};
}

std::optional<int64_t> Storage::FindLatest(const std::string& folder, const std::string& prefix,
                                           const Strings& suffixes, const std::string& hint) {
  const auto exists = [&](int64_t number) {
    return std::ranges::any_of(
        suffixes, [&](const auto& suffix) { return Exists(Formatted("{}/{}{}{}", folder, prefix, number, suffix)); });
  };
  std::optional<int64_t> latest;
  try {
    if (!hint.empty()) latest = ToInteger(Trim(ReadIfThere(JoinPath(folder, hint)).value_or("")));
  } catch (const Error& error) {  // as when another writer replaces it
    if (error.code() == Code::kAccess) throw;
  }
  if (latest && exists(*latest)) {
    while (exists(*latest + 1)) ++*latest;
    return latest;
  }
  latest.reset();
  for (const std::string& name : List(folder)) {
    for (const std::string& suffix : suffixes) {
      if (name.starts_with(prefix) && name.ends_with(suffix))
        latest = std::max(latest, ToInteger(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size())));
    }
  }
  return latest;
}

void Storage::Put(const std::string& location, const std::string& bytes) {
  const hive::Place place = Locate(location);
  if (const auto* bucket = dynamic_cast<const ObjectStore*>(place.files.get())) {
    bucket->PutIf(place.path, bytes, "");
    return;
  }
  place.files->Publish(StageBeside(place, bytes), place.path);
}

bool Storage::PutIfAbsent(const std::string& location, const std::string& bytes) {
  const hive::Place place = Locate(location);
  const auto* bucket = dynamic_cast<const ObjectStore*>(place.files.get());
  const std::string hidden = bucket == nullptr ? StageBeside(place, bytes) : "";
  Sync();
  const bool is_new = bucket != nullptr
                          ? bucket->PutIf(place.path, bytes, "").has_value()
                          : dynamic_cast<const ExclusiveRename&>(*place.files).RenameIfFree(hidden, place.path);
  if (!is_new && bucket == nullptr) place.files->Remove(hidden);
  Sync();
  return is_new || ReadIfThere(location) == bytes;  // a request may have been sent twice
}

void Storage::Replace(const std::string& location, const std::string& bytes) {
  const hive::Place place = Locate(location);
  if (place.files->prefix().empty())  // Hadoop's checksum of the old content
    place.files->Remove(JoinPath(ParentPath(place.path), Formatted(".{}.crc", BaseName(place.path))));
  place.files->Publish(StageBeside(place, bytes), place.path);
}

void Storage::Remove(const std::string& location) {
  const auto [files, path] = Locate(location);
  files->Remove(path);
}

void Storage::RemoveFolder(const std::string& folder) {
  const auto [files, path] = Locate(folder);
  if (files->files_grow()) return files->DiscardFolder(path);
  for (const FileEntry& entry : files->List(path, FileSystem::Depth::kAll)) files->Remove(entry.path);
}

void Storage::Sync() {
  for (const auto& files : used_) files->Sync();
}

}  // namespace culvert::lake
