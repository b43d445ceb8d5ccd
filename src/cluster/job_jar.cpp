#include "cluster/job_jar.h"

#include <archive.h>
#include <archive_entry.h>

#include <map>

#include "base/installation.h"
#include "base/log.h"
#include "io/file_system.h"
#include "plugins/catalog.h"

namespace culvert::cluster {
namespace {

namespace fs = std::filesystem;

using Archive = std::unique_ptr<archive, int (*)(archive*)>;

void Check(const Archive& any, int64_t result, const Path& file) {
  if (result >= 0) return;
  const char* reason = archive_error_string(any.get());
  throw Error(Code::kFailed, Formatted("cannot pack the job's jar: {}", reason != nullptr ? reason : "zip failed"), "",
              {file});
}

class JarWriter {
 public:
  explicit JarWriter(Path file) : file_(std::move(file)) {
    Check(zip_, archive_write_set_format_zip(zip_.get()), file_);
    Check(zip_, archive_write_set_options(zip_.get(), "zip:compression-level=1"), file_);
    Check(zip_, archive_write_open_filename(zip_.get(), file_.c_str()), file_);
  }

  void Add(const std::string& name, std::string_view bytes) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_size(entry.get(), std::ssize(bytes));
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    Check(zip_, archive_write_header(zip_.get(), entry.get()), file_);
    Check(zip_, archive_write_data(zip_.get(), bytes.data(), bytes.size()), file_);
  }

  /// Its classes and services.
  void AddJar(const Path& jar) {
    const Archive reader(archive_read_new(), archive_read_free);
    archive_read_support_format_zip_seekable(reader.get());
    Check(reader, archive_read_open_filename(reader.get(), jar.c_str(), 1 << 16), jar);
    for (archive_entry* entry = nullptr; archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) {
      const std::string name = archive_entry_pathname(entry);
      if (!name.ends_with(".class") && (!name.starts_with("META-INF/services/") || name.ends_with('/'))) continue;
      std::string bytes(archive_entry_size(entry), '\0');
      Check(reader, archive_read_data(reader.get(), bytes.data(), bytes.size()), jar);
      Add(name, bytes);
    }
  }

  void Close() { Check(zip_, archive_write_close(zip_.get()), file_); }

 private:
  Path file_;
  Archive zip_{archive_write_new(), archive_write_free};
};

/// By their names in an installation.
std::map<std::string, Path> NativeFiles() {
  std::map<std::string, Path> files;
  const Path& home = InstallationFolder();
  for (const auto& file : LocalFileSystem()->List(home / "lib/culvert", FileSystem::Depth::kAll))
    files[Path(file.path).lexically_relative(home)] = file.path;
  for (const char* library : {"lib/libculvert.so", "lib/libculvert_jni.so"}) files[library] = home / library;
  for (const auto& plugin : PluginFiles()) files["plugins/" + plugin.filename().string()] = plugin;
  return files;
}

Path CacheFolder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache == nullptr && home == nullptr) throw Error(Code::kJob, "there is no folder for the job's jar", "set HOME");
  return (cache != nullptr ? Path(cache) : Path(home) / ".cache") / "culvert" / "jars";
}

void RemoveUnused(const Path& folder) {
  for (const auto& jar : ListFolder(folder)) {
    std::error_code ignored;
    if (fs::last_write_time(jar, ignored) < fs::file_time_type::clock::now() - std::chrono::days(1))
      fs::remove(jar, ignored);
  }
}

}  // namespace

Path JobJar(const std::string& engine) {
  const Path java = InstallationFolder() / "share/culvert/java";
  const std::array jars{java / "culvert-core.jar", java / Formatted("culvert-{}.jar", engine)};
  const char* worker_home = std::getenv("CULVERT_WORKER_HOME");
  if (!fs::exists(jars[1]) || (worker_home == nullptr && !fs::exists(InstallationFolder() / "lib/culvert"))) {
    throw Error(Code::kJob, Formatted("this installation has nothing to send to {}", engine),
                "use the tarball, or what `./dev install` makes");
  }
  const std::map<std::string, Path> files = worker_home == nullptr ? NativeFiles() : std::map<std::string, Path>();
  const auto stamp = [](const Path& file) {
    return Formatted("{} {} ", fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
  };
  std::string names;
  std::string stamps;
  for (const auto& [name, file] : files) {
    names += name + "\n";
    stamps += stamp(file);
  }
  const std::string contents = worker_home != nullptr ? worker_home : StableHash(names + stamps) + "\n" + names;
  const Path jar =
      CacheFolder() / Formatted("culvert-{}-{}.jar", engine, StableHash(contents + stamp(jars[0]) + stamp(jars[1])));
  if (fs::exists(jar)) {
    fs::last_write_time(jar, fs::file_time_type::clock::now());
    return jar;
  }
  if (!files.empty()) LogInfo("packing culvert's libraries for {}, which later jobs will find done", engine);
  fs::create_directories(jar.parent_path());
  RemoveUnused(jar.parent_path());
  const Path partial = jar.parent_path() / ("." + RandomId());
  JarWriter writer(partial);
  writer.Add("META-INF/MANIFEST.MF", Formatted("Manifest-Version: 1.0\nMain-Class: org.culvert.{}.Main\n", engine));
  for (const auto& part : jars) writer.AddJar(part);
  writer.Add("culvert-native/contents", contents);
  for (const auto& [name, file] : files) writer.Add("culvert-native/" + name, ReadWholeFile(file));
  writer.Close();
  fs::rename(partial, jar);
  return jar;
}

}  // namespace culvert::cluster
