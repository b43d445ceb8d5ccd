#include "embedding/input.h"

#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/byte_size.h>

#include <condition_variable>

#include "api/one_split.h"
#include "base/formatted.h"
#include "base/stopping.h"
#include "formats/foreign_rows.h"

namespace culvert::embedding {
namespace {

constexpr int64_t kMostRows = 65'536;
constexpr std::chrono::seconds kReleaseTime{1};

}  // namespace

/// Reads one batch ahead, but none before the first is asked for: a job that is refused leaves the rows alone.
class Input::Pump : public std::enable_shared_from_this<Pump> {
 public:
  explicit Pump(ArrowArrayStream& stream) : stream_(stream) { stream.release = nullptr; }

  std::shared_ptr<arrow::Schema> AwaitSchema(const std::stop_token& cancel) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(has_thread_, true)) std::thread([self = shared_from_this()] { self->Run(); }).detach();
    if (!changed_.wait(lock, cancel, [&] { return schema_ != nullptr || has_ended_; })) throw StoppedError();
    ThrowIfFailed();
    return schema_;
  }

  std::variant<std::shared_ptr<arrow::RecordBatch>, Idle, End> Take(Clock::time_point deadline,
                                                                    const std::stop_token& cancel) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(is_wanted_, true)) changed_.notify_all();
    if (!changed_.wait_until(lock, cancel, deadline, [&] { return ready_ != nullptr || has_ended_; })) return Idle{};
    ThrowIfFailed();
    if (ready_ == nullptr) return End{};
    changed_.notify_all();
    return std::exchange(ready_, nullptr);
  }

  void Close() {
    std::unique_lock lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
    const auto unread = std::exchange(ready_, nullptr);
    changed_.notify_all();
    if (has_thread_) changed_.wait_for(lock, kReleaseTime, [&] { return has_ended_; });
    lock.unlock();
    if (!has_thread_) stream_.release(&stream_);
  }

 private:
  void ThrowIfFailed() const {
    if (!status_.ok()) throw Error(Code::kFailed, "the rows that are fed to the job failed: " + status_.message());
  }

  void Run() {
    const arrow::Status status = ReadAll();
    const std::scoped_lock lock(mutex_);
    status_ = status;
    has_ended_ = true;
    changed_.notify_all();
  }

  /// The host is never called under the lock.
  arrow::Status ReadAll() {
    ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ImportRecordBatchReader(&stream_));
    for (std::shared_ptr<arrow::RecordBatch> batch;;) {
      std::unique_lock lock(mutex_);
      schema_ = reader->schema();
      if (!is_closed_) ready_.swap(batch);
      changed_.notify_all();
      changed_.wait(lock, [&] { return is_closed_ || (is_wanted_ && ready_ == nullptr); });
      if (is_closed_) break;
      lock.unlock();
      ARROW_RETURN_NOT_OK(reader->ReadNext(&batch));
      if (batch == nullptr) break;
    }
    return arrow::Status::OK();
  }

  ArrowArrayStream stream_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_thread_ = false;
  bool is_wanted_ = false;
  bool is_closed_ = false;
  bool has_ended_ = false;
  arrow::Status status_;
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::RecordBatch> ready_;
};

class Input::InputReader final : public Reader {
 public:
  InputReader(Input& input, RunContext context, const TableSchema& table)
      : input_(input), context_(std::move(context)), table_(table) {}

  void Open(const Split& /*split*/) override {
    input_.pump_->AwaitSchema(context_.cancel);
    next_ = input_.is_streaming_ ? input_.given_ : 0;
    if (next_ < input_.given_ && !input_.keeps_) {
      throw Error(Code::kFailed, "the job has to restart, and the rows that it was fed cannot be read again",
                  "the warning before this says why; feed it again");
    }
  }

  std::variant<CheckedBatch, Idle, End> Fetch(Clock::time_point deadline) override {
    auto fetched = input_.Fetch(next_, table_, deadline, context_);
    next_ += std::holds_alternative<CheckedBatch>(fetched) ? 1 : 0;
    return fetched;
  }

 private:
  Input& input_;
  RunContext context_;
  const TableSchema& table_;
  size_t next_ = 0;
};

/// A batch job takes its one checkpoint after the last row, so a failure before that publishes none.
class Input::InputSource final : public Source {
 public:
  InputSource(Input& input, std::string table_name) : input_(input), table_name_(std::move(table_name)) {}

  Span span() const override { return Span::kAsJob; }
  bool can_read_again() const override { return !input_.is_streaming_; }

  SourceCatalog Discover(const RunContext& context, const Wishes& wishes) const override {
    const auto schema = input_.pump_->AwaitSchema(context.cancel);
    if (schema->num_fields() == 0) throw Error(Code::kJob, "the rows that are fed to the job have no columns");
    SourceCatalog catalog{.tables = {ToTable(*schema, table_name_)}, .details = schema->ToString()};
    Wishes{.excluded_columns = wishes.excluded_columns}.Exclude(catalog.tables);
    return catalog;
  }

  void CheckUnchanged(const RunContext& context, const SourceCatalog& catalog) const override {
    if (input_.pump_->AwaitSchema(context.cancel)->ToString() != catalog.details.get<std::string>())
      throw Error(Code::kJob, "it was fed other columns");
  }

  std::unique_ptr<Enumerator> MakeEnumerator(const RunContext& /*context*/, const SourceCatalog& /*catalog*/,
                                             const Json& position) const override {
    return std::make_unique<OneSplit>(position, input_.is_streaming_ ? Split::Kind::kOngoing : Split::Kind::kLengthy);
  }

  std::unique_ptr<Reader> MakeReader(const RunContext& context, const SourceCatalog& catalog) const override {
    return std::make_unique<InputReader>(input_, context, catalog.tables[0]);
  }

 private:
  Input& input_;
  std::string table_name_;
};

Input::Input(ArrowArrayStream& stream) : pump_(std::make_shared<Pump>(stream)) {}

void Input::Prepare(bool is_streaming, bool keeps) {
  is_streaming_ = is_streaming;
  keeps_ = keeps && !is_streaming;
}

void Input::Close() {
  rest_.reset();
  pump_->Close();
}

std::unique_ptr<Source> Input::MakeSource(std::string table_name) {
  return std::make_unique<InputSource>(*this, std::move(table_name));
}

std::variant<CheckedBatch, Idle, End> Input::Fetch(size_t number, const TableSchema& table, Clock::time_point deadline,
                                                   const RunContext& context) {
  was_read_ = true;
  if (number < given_) {
    const Kept& kept = kept_[number];
    arrow::io::BufferReader bytes(arrow::Buffer::FromString(scratch_.Contents()->Read(kept.start, kept.size)));
    const arrow::ipc::DictionaryMemo none;
    return CheckedBatch{Batch{.rows = Unwrap(arrow::ipc::ReadRecordBatch(table.ToArrow(), &none, {}, &bytes))},
                        kept.errors};
  }
  if (rest_ == nullptr) {
    auto taken = pump_->Take(deadline, context.cancel);
    if (std::holds_alternative<End>(taken)) return End{};
    if (std::holds_alternative<Idle>(taken)) return Idle{};
    rest_ = std::get<0>(std::move(taken));
  }
  const int64_t all_rows = std::max<int64_t>(rest_->num_rows(), 1);
  const int64_t bytes = arrow::util::ReferencedBufferSize(*rest_).ValueOr(0);
  const int64_t rows = std::clamp<int64_t>(context.PieceBytes() / (bytes / all_rows + 1), 1, kMostRows);
  CheckedBatch batch = NormalizeRows(*rest_->Slice(0, rows), table);
  rest_ = rows < all_rows ? rest_->Slice(rows) : nullptr;
  ++given_;
  if (!keeps_) return batch;
  const BufferPtr stored = Unwrap(arrow::ipc::SerializeRecordBatch(*batch.batch.rows, arrow::ipc::IpcWriteOptions()));
  kept_.push_back({scratch_.size(), stored->size(), batch.errors});
  scratch_.Write(std::string_view(*stored));
  return batch;
}

}  // namespace culvert::embedding
