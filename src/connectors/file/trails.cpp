#include "connectors/file/trails.h"

#include <algorithm>

namespace culvert::file {
namespace {

constexpr int64_t kPrintBytes = 1024;
constexpr size_t kCompareBytes = 64 << 10;

void Attach(const FileEntry& entry, Trail& trail) {
  if (entry.size != trail.entry.size || entry.version != trail.entry.version) trail.changed_at = Clock::now();
  if (entry.path != trail.path || entry.identity != trail.identity) trail.saved.clear();
  trail.entry = entry;
  trail.path = entry.path;
  trail.identity = entry.identity;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trail, path, identity, origin, done, print, stamp, is_whole, has_open_line)

std::string PrintOf(const InputFile& file, int64_t end) {
  const int64_t size = std::min(end, kPrintBytes);
  return end > file.size() ? "" : StableHash(file.Read(0, size) + file.Read(end - size, size));
}

Trails::Trails(const TableReader& table, const Json& saved) : table_(table) {
  if (saved.is_null()) return;
  for (const auto& line : SplitTrimmed(saved.get<std::string>(), '\n')) {
    if (!line.empty()) trails_.push_back(Json::parse(line));
  }
}

/// One text rather than a tree, since the engine copies the position at every step.
Json Trails::Save() const {
  std::string lines;
  for (auto& trail : trails_) {
    if (trail.saved.empty()) trail.saved = Json(trail).dump() + "\n";
    lines += trail.saved;
  }
  return lines;
}

FileInput Trails::OpenGrowing(const FileEntry& entry) const {
  FileInput input = table_.set().Open(table_.files(), entry, table_.listing().format);
  input.file = InFile(input.name, [&] { return input.Unpacked(); });
  input.codec = Codec::kNone;
  input.is_growing = true;
  return input;
}

const std::vector<FileEntry>& Trails::Siblings(const std::string& path) {
  const auto [found, is_new] = siblings_.try_emplace(ParentPath(path));
  if (is_new) found->second = table_.files().List(found->first, FileSystem::Depth::kDirect);
  return found->second;
}

/// A file that was renamed is followed on, even if its new name would not be chosen.
std::optional<FileEntry> Trails::Locate(const Trail& trail,
                                        const std::map<std::string_view, const FileEntry*>& listed) {
  if (const auto found = listed.find(trail.identity); found != listed.end()) return *found->second;
  if (!table_.files().files_grow()) return std::nullopt;
  if (auto same = table_.files().Stat(trail.path); same && same->identity == trail.identity) return same;
  const auto& siblings = Siblings(trail.path);
  const auto found = std::ranges::find(siblings, trail.identity, &FileEntry::identity);
  return found == siblings.end() ? std::nullopt : std::optional(*found);
}

bool Trails::Continues(const Trail& trail, const FileEntry& entry) const {
  if (entry.Stamp() == trail.stamp && entry.identity == trail.identity) return true;
  if (trail.is_whole) return false;
  if (trail.done.end == 0 || (entry.identity == trail.entry.identity && entry.Stamp() == trail.entry.Stamp()))
    return true;
  const std::string print = PrintOf(*OpenGrowing(entry).file, trail.done.end);
  const auto now = table_.files().Stat(entry.path);
  if (!now || now->identity != entry.identity)
    throw Error(Code::kTransient, "a followed file was renamed while it was looked at");
  return print == trail.print;
}

std::optional<FileEntry> Trails::FindHeir(const Trail& trail, const std::set<std::string>& claimed) {
  if (trail.is_whole || trail.done.end == 0) return std::nullopt;
  for (const auto& entry : Siblings(trail.path)) {
    if (claimed.contains(entry.identity) || entry.identity == trail.identity ||
        !BaseName(entry.path).starts_with(trail.origin))
      continue;
    if (Continues(trail, entry)) return entry;
  }
  return std::nullopt;
}

/// A copy that is being compressed cannot be read yet, and counts as one until it can.
bool Trails::IsCopyOf(const FileEntry& entry, const Trail& trail) const {
  const auto start_of = [&](const FileEntry& file) {
    return std::string(
        table_.set().Open(table_.files(), file, table_.listing().format).Stream()->Next().substr(0, kCompareBytes));
  };
  try {
    const std::string copy = start_of(entry);
    const std::string original = start_of(trail.entry);
    return original.starts_with(copy) || copy.starts_with(original);
  } catch (const Error&) {
    return true;
  }
}

/// A copy under a rotated name waits until it takes its original's place, or else its lines would come twice.
void Trails::AddNewFiles(const std::vector<FileEntry>& listed, std::set<std::string>& claimed) {
  if (std::ranges::all_of(listed, [&](const FileEntry& entry) { return claimed.contains(entry.identity); })) return;
  std::multimap<std::string, const Trail*, std::less<>> by_origin;
  for (const auto& trail : trails_) {
    if (!trail.is_whole && trail.entry.size > 0)
      by_origin.emplace(JoinPath(ParentPath(trail.path), trail.origin), &trail);
  }
  for (const auto& entry : listed) {
    if (!claimed.insert(entry.identity).second) continue;
    std::string origin = BaseName(entry.path);
    bool is_copy = false;
    for (size_t end = entry.path.size() - origin.size();
         (end = entry.path.find_first_of(".-_", end + 1)) != std::string::npos;) {
      for (auto [at, last] = by_origin.equal_range(entry.path.substr(0, end)); at != last; ++at)
        is_copy |= IsCopyOf(entry, *at->second);
    }
    if (!is_copy) Attach(entry, trails_.emplace_back(Trail{.origin = std::move(origin)}));
  }
}

void Trails::Update() {
  siblings_.clear();
  const std::vector<FileEntry> listed = table_.set().ListFollowed(table_.files(), table_.listing().format);
  std::map<std::string_view, const FileEntry*> by_identity;
  for (const auto& entry : listed) by_identity.emplace(entry.identity, &entry);
  std::set<std::string> claimed;
  std::vector<std::list<Trail>::iterator> orphans;
  for (auto trail = trails_.begin(); trail != trails_.end(); ++trail) {
    if (const auto entry = Locate(*trail, by_identity); entry && Continues(*trail, *entry)) {
      Attach(*entry, *trail);
      claimed.insert(entry->identity);
    } else {
      orphans.push_back(trail);
    }
  }
  if (!orphans.empty()) siblings_.clear();  // a copy is whole before its original is cut
  for (const auto& trail : orphans) {
    if (const auto heir = FindHeir(*trail, claimed)) {
      Attach(*heir, *trail);
      claimed.insert(heir->identity);
      continue;
    }
    if (trail->has_open_line) LogWarning("{}: its last line never got its end, and was not read", trail->path);
    if (by_identity.contains(trail->identity))
      LogWarning("{}: its content was replaced, and is read from the top", trail->path);
    trails_.erase(trail);
  }
  AddNewFiles(listed, claimed);
}

}  // namespace culvert::file
