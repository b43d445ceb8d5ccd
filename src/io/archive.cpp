#include "io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <ctime>
#include <format>

#include "base/error.h"
#include "base/text.h"
#include "io/local_file.h"

namespace culvert {
namespace {

constexpr int64_t kChunkBytes = 64 << 10;
constexpr int64_t kRemoteChunkBytes = 1 << 20;

/// libarchive converts entries' names to the thread's locale, and loses those that do not fit it.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

/// Carries an exception across libarchive's callbacks.
struct Callbacks {
  std::exception_ptr failure;

  template <typename Step>
  la_ssize_t Try(const Step& step) {
    try {
      return step();
    } catch (...) {
      failure = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  std::string Reason(archive* handle) const {
    if (failure) std::rethrow_exception(failure);
    const char* reason = archive_error_string(handle);
    return reason != nullptr ? reason : "it ends too soon";
  }
};

}  // namespace

Archive ArchiveOfName(std::string_view file_name) {
  const std::string name = Lower(WithoutCodec(file_name));
  if (name.ends_with(".zip")) return Archive::kZip;
  return name.ends_with(".tar") || name.ends_with(".tgz") ? Archive::kTar : Archive::kNone;
}

struct ArchiveReader::State : Callbacks {
  InputFilePtr file;
  std::unique_ptr<ByteSource> unpacked;  ///< If the whole file is compressed.
  int64_t max_expansion = 0;
  int64_t offset = 0;
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  std::string in;
  std::string out = std::string(kChunkBytes, '\0');
  std::unique_ptr<archive, decltype(&archive_read_free)> handle{archive_read_new(), archive_read_free};

  static la_ssize_t Read(archive* /*handle*/, void* self, const void** data) {
    State& state = *static_cast<State*>(self);
    return state.Try([&] {
      if (state.unpacked == nullptr)
        state.in = state.file->Read(state.offset, state.file->is_remote() ? kRemoteChunkBytes : kChunkBytes);
      const std::string_view chunk = state.unpacked != nullptr ? state.unpacked->Next() : state.in;
      state.offset += std::ssize(chunk);
      state.bytes_in += std::ssize(chunk);
      *data = chunk.data();
      return std::ssize(chunk);
    });
  }

  static la_int64_t Seek(archive* /*handle*/, void* self, la_int64_t offset, int whence) {
    State& state = *static_cast<State*>(self);
    const int64_t size = state.file->size();
    const int64_t base = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? state.offset : size);
    return state.offset = base + std::clamp<int64_t>(offset, -base, size - base);
  }

  [[noreturn]] void Fail() const { ThrowDamaged("cannot read this archive: " + Reason(handle.get())); }
};

ArchiveReader::ArchiveReader(InputFilePtr file, Codec codec, int64_t max_expansion)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  archive* handle = state.handle.get();
  state.max_expansion = max_expansion;
  state.file = std::move(file);
  archive_read_support_format_tar(handle);
  if (codec == Codec::kNone) {
    archive_read_support_format_zip_seekable(handle);  // by its directory, so a file that is cut off is refused
    archive_read_set_seek_callback(handle, State::Seek);
  } else {
    state.unpacked = Decompress(StreamOf(state.file), codec, max_expansion);
  }
  archive_read_set_read_callback(handle, State::Read);
  archive_read_set_callback_data(handle, &state);
  if (archive_read_open1(handle) != ARCHIVE_OK) state.Fail();
}

ArchiveReader::~ArchiveReader() = default;

std::optional<std::string> ArchiveReader::NextEntry() {
  const Utf8Locale locale;
  for (archive_entry* entry = nullptr;;) {
    const int status = archive_read_next_header(state_->handle.get(), &entry);
    if (status == ARCHIVE_EOF) break;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) state_->Fail();
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) ThrowDamaged("an entry of this archive has no readable name");
    return name;
  }
  while (state_->unpacked != nullptr && !state_->unpacked->Next().empty()) {  // the checksum is at the very end
  }
  return std::nullopt;
}

std::string_view ArchiveReader::Next() {
  State& state = *state_;
  const la_ssize_t size = archive_read_data(state.handle.get(), state.out.data(), state.out.size());
  if (size < 0) state.Fail();
  state.bytes_out += size;
  CheckExpansion(std::min(state.bytes_in, state.file->size()), state.bytes_out, state.max_expansion);
  return {state.out.data(), static_cast<size_t>(size)};
}

struct ArchiveWriter::State : Callbacks {
  ByteSink* out = nullptr;
  Archive kind = Archive::kZip;
  std::string name;
  std::unique_ptr<ScratchFile> waiting;  ///< A tar entry's size comes before its bytes.
  std::unique_ptr<archive, decltype(&archive_write_free)> handle{archive_write_new(), archive_write_free};

  static la_ssize_t Write(archive* /*handle*/, void* self, const void* data, size_t size) {
    State& state = *static_cast<State*>(self);
    return state.Try([&] {
      if (state.out != nullptr) state.out->Write({static_cast<const char*>(data), size});
      return static_cast<la_ssize_t>(size);
    });
  }

  void Require(bool succeeded) const {
    if (!succeeded) throw Error(Code::kFailed, "cannot write the archive: " + Reason(handle.get()));
  }

  void WriteHeader() const {
    const Utf8Locale locale;
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    if (waiting != nullptr) archive_entry_set_size(entry.get(), waiting->size());
    Require(archive_write_header(handle.get(), entry.get()) >= ARCHIVE_WARN);
  }

  void WriteData(std::string_view bytes) const {
    Require(bytes.empty() || archive_write_data(handle.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }

  void EndEntry() {
    if (waiting == nullptr) return;
    WriteHeader();
    const auto bytes = StreamOf(waiting->Contents());
    for (auto chunk = bytes->Next(); !chunk.empty(); chunk = bytes->Next()) WriteData(chunk);
    waiting.reset();
  }
};

ArchiveWriter::ArchiveWriter(ByteSink& out, Archive kind, bool large) : state_(std::make_unique<State>()) {
  archive* handle = state_->handle.get();
  state_->out = &out;
  state_->kind = kind;
  if (kind == Archive::kZip) {
    archive_write_set_format_zip(handle);
    archive_write_set_options(handle, large ? "compression-level=6" : "compression-level=3,!zip64");
    archive_write_set_bytes_in_last_block(handle, 1);
  } else {
    archive_write_set_format_pax_restricted(handle);
  }
  state_->Require(archive_write_open(handle, state_.get(), nullptr, State::Write, nullptr) == ARCHIVE_OK);
}

ArchiveWriter::~ArchiveWriter() { state_->out = nullptr; }

void ArchiveWriter::BeginEntry(const std::string& name) {
  state_->EndEntry();
  state_->name = name;
  if (state_->kind == Archive::kZip) {
    state_->WriteHeader();
  } else {
    state_->waiting = std::make_unique<ScratchFile>();
  }
}

void ArchiveWriter::Append(std::string_view bytes) {
  if (state_->waiting != nullptr) {
    state_->waiting->Write(bytes);
  } else {
    state_->WriteData(bytes);
  }
}

void ArchiveWriter::Close() {
  state_->EndEntry();
  state_->Require(archive_write_close(state_->handle.get()) == ARCHIVE_OK && !state_->failure);
}

}  // namespace culvert
