#include "embedding/output.h"

#include <arrow/array/builder_binary.h>
#include <arrow/c/bridge.h>

#include "base/formatted.h"
#include "base/stopping.h"
#include "formats/typed_input.h"

namespace culvert::embedding {
namespace {

constexpr size_t kMostWaiting = 2;
constexpr std::chrono::seconds kTimeAfterStop{1};
constexpr const char* kChangeColumn = "_change";

std::shared_ptr<arrow::Schema> ShownSchema(TableSchema table) {
  if (table.has_changes) table.columns.push_back({.name = kChangeColumn, .type = arrow::utf8(), .nullable = false});
  return ToStoredSchema(table);
}

ArrayPtr KindsOf(const Batch& batch) {
  arrow::StringBuilder kinds;
  for (int64_t row = 0; row < batch.size(); ++row)
    Check(kinds.Append(kRowKindNames.at(static_cast<size_t>(batch.kind(row)))));
  return Unwrap(kinds.Finish());
}

}  // namespace

class Output::OutputWriter final : public Writer {
 public:
  OutputWriter(Output& output, std::stop_token cancel) : output_(output), cancel_(std::move(cancel)) {}

  void Write(const Batch& batch) override {
    arrow::ArrayVector columns = batch.rows->columns();
    if (std::ssize(columns) < output_.schema_->num_fields()) columns.push_back(KindsOf(batch));
    std::unique_lock lock(output_.mutex_);
    output_.AwaitRoom(lock, kMostWaiting - 1, cancel_);
    output_.waiting_.push_back(arrow::RecordBatch::Make(output_.schema_, batch.size(), std::move(columns)));
    output_.has_given_ = true;
    output_.changed_.notify_all();
  }

  std::vector<Json> Prepare() override {
    std::unique_lock lock(output_.mutex_);
    output_.AwaitRoom(lock, 0, cancel_);
    return {};
  }

 private:
  Output& output_;
  std::stop_token cancel_;
};

class Output::OutputSink final : public Sink {
 public:
  OutputSink(Output& output, bool keeps_order) : output_(output), keeps_order_(keeps_order) {}

  SinkTraits traits() const override { return {}; }

  SinkPlan Plan(const RunContext& context, const std::vector<TableSchema>& inputs) const override {
    if (inputs.size() != 1) {
      throw Error(Code::kJob, Formatted("an Arrow stream takes one table, and there are {}", inputs.size()),
                  "read each table by itself");
    }
    const TableSchema& input = inputs[0];
    if (input.has_changes && input.Find(kChangeColumn))
      throw Error(Code::kJob, Formatted("the column '{}' is needed for the kind of each change", kChangeColumn),
                  "rename it");
    const Feed feed = keeps_order_ || input.has_changes ? Feed::kInOrder : Feed::kAnyOrder;
    SinkPlan plan{.targets = {Target::Like(input, "arrow", Way::kPlain, feed)}};
    plan.targets[0].exactly_once = !context.streaming;
    return plan;
  }

  /// Each attempt makes one, before its writers.
  std::unique_ptr<Committer> MakeCommitter(const RunContext& /*context*/, SinkPlan& /*plan*/) const override {
    const std::scoped_lock lock(output_.mutex_);
    is_restart_ = output_.has_given_;
    return std::make_unique<NothingToCommit>();
  }

  std::unique_ptr<Writer> MakeWriter(const RunContext& context, const SinkPlan& plan,
                                     RejectSink& /*rejects*/) const override {
    const auto schema = ShownSchema(plan.targets[0].schema);
    const std::scoped_lock lock(output_.mutex_);
    if (is_restart_ && !context.streaming) {
      throw Error(Code::kFailed, "the job has to restart, which would give some rows twice",
                  "the warning before this says why; read again");
    }
    if (output_.schema_ == nullptr) output_.schema_ = schema;
    if (!output_.schema_->Equals(*schema)) {
      throw Error(Code::kFailed, "the table's columns have changed, and those of an Arrow stream cannot",
                  "read again, to go on with the new ones");
    }
    output_.changed_.notify_all();
    return std::make_unique<OutputWriter>(output_, context.cancel);
  }

 private:
  Output& output_;
  bool keeps_order_;
  mutable bool is_restart_ = false;
};

class Output::Stream {
 public:
  static void Export(std::shared_ptr<Output> output, ArrowArrayStream& out) {
    out.private_data = new Stream(std::move(output));
    out.get_schema = [](ArrowArrayStream* stream, ArrowSchema* schema) {
      return Of(stream).Guard([&] { Of(stream).GetSchema(schema); });
    };
    out.get_next = [](ArrowArrayStream* stream, ArrowArray* rows) {
      return Of(stream).Guard([&] { Of(stream).GetNext(rows); });
    };
    out.get_last_error = [](ArrowArrayStream* stream) { return Of(stream).error_.c_str(); };
    out.release = [](ArrowArrayStream* stream) {
      const std::unique_ptr<Stream> own(&Of(stream));
      own->output_->Release(own.get());
      stream->release = nullptr;
    };
  }

 private:
  explicit Stream(std::shared_ptr<Output> output) : output_(std::move(output)) {}

  static Stream& Of(ArrowArrayStream* stream) { return *static_cast<Stream*>(stream->private_data); }

  template <typename Work>
  int Guard(const Work& work) try {
    work();
    return 0;
  } catch (const std::exception&) {
    error_ = CurrentError().Describe();
    return EIO;
  }

  void GetSchema(ArrowSchema* out) const {
    output_->AwaitSchema(Clock::time_point::max());
    const std::scoped_lock lock(output_->mutex_);
    if (output_->schema_ == nullptr) {
      throw output_->failure_.value_or(
          Error(Code::kFailed, "the job has ended without reading", "its run may have finished before"));
    }
    Check(arrow::ExportSchema(*output_->schema_, out));
  }

  void GetNext(ArrowArray* out) const {
    const auto rows = output_->Take(this);
    out->release = nullptr;
    if (rows != nullptr) Check(arrow::ExportRecordBatch(*rows, out));
  }

  std::shared_ptr<Output> output_;
  std::string error_;
};

std::unique_ptr<Sink> Output::MakeSink(bool keeps_order) { return std::make_unique<OutputSink>(*this, keeps_order); }

void Output::End(const std::optional<Error>& failure) {
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  failure_ = failure;
  changed_.notify_all();
}

void Output::Export(ArrowArrayStream& out) {
  const std::scoped_lock lock(mutex_);
  Stream::Export(shared_from_this(), out);
  ++streams_;
}

void Output::SetWaiter(std::function<bool()> gives_up) {
  const std::scoped_lock lock(waiter_mutex_);
  waiter_ = std::move(gives_up);
}

bool Output::AwaitSchema(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return schema_ != nullptr || has_ended_; });
}

bool Output::AwaitRows(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return !waiting_.empty() || has_ended_; });
}

void Output::AwaitRoom(std::unique_lock<std::mutex>& lock, size_t most_waiting, const std::stop_token& cancel) {
  constexpr Milliseconds kPoll{50};
  const auto has_room = [&] { return waiting_.size() <= most_waiting; };
  const auto may_go_on = [&] { return has_room() || is_abandoned_; };
  while (!changed_.wait_for(lock, cancel, kPoll, may_go_on) && !cancel.stop_requested()) {
    if (stop_.stop_requested() && !changed_.wait_for(lock, cancel, kTimeAfterStop, may_go_on)) break;
  }
  if (is_abandoned_ || !has_room()) throw StoppedError();
}

std::shared_ptr<arrow::RecordBatch> Output::Take(const Stream* stream) {
  std::unique_lock lock(mutex_);
  if (is_abandoned_ || (taker_ != nullptr && taker_ != stream))
    throw Error(Code::kFailed, "these rows have been read already", "keep them in a table, or read again");
  taker_ = stream;
  lock.unlock();
  for (bool is_ready = false; !is_ready; is_ready = AwaitRows({})) {
    std::unique_lock calling(waiter_mutex_);
    if (const auto gives_up = waiter_; !gives_up) {
      calling.unlock();
      AwaitRows(Clock::time_point::max());
    } else if (gives_up()) {
      stop_.request_stop();
      throw Error(Code::kFailed, "the read was interrupted");
    }
  }
  lock.lock();
  if (waiting_.empty() && failure_) throw Error(*failure_);
  if (waiting_.empty()) return nullptr;
  auto rows = std::move(waiting_.front());
  waiting_.pop_front();
  changed_.notify_all();
  return rows;
}

void Output::Release(const Stream* stream) {
  std::unique_lock lock(mutex_);
  if (--streams_ > 0 && taker_ != stream) return;
  lock.unlock();
  stop_.request_stop();  // first, so that the writer's failure counts as an interruption
  lock.lock();
  is_abandoned_ = true;
  changed_.notify_all();
}

}  // namespace culvert::embedding
