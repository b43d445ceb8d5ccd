#include "connectors/file/follow.h"

#include <algorithm>
#include <deque>

#include "connectors/file/trails.h"

namespace culvert::file {
namespace {

/// A reader needs a file's top, to find its header by, before the new lines.
constexpr int64_t kTopBytes = 64 << 10;
constexpr int64_t kShortFileBytes = 16 << 20;
/// A look at the folder is followed by a pause this many times as long, which bounds its share of a processor.
constexpr int kPausePerLook = 100;
constexpr Milliseconds kLongestPause{30'000};
constexpr Milliseconds kOpenLineNotice{10'000};
constexpr int kMaxFailedLooks = 5;

class TableFollower {
 public:
  TableFollower(const RunContext& context, const FileSet& set, const SourceCatalog& catalog, size_t index,
                const FollowSettings& settings, const Json& saved)
      : table_(context, set, catalog.details[index], catalog.tables[index]),
        index_(index),
        settings_(settings),
        pipe_(set.pipe()),
        trails_(table_, saved) {}

  bool has_ended() const { return pipe_has_ended_ && due_.empty(); }
  Json Save() const { return trails_.Save(); }

  /// Sets `changed` if Save may now give something else.
  std::optional<Split> Next(bool& changed) {
    try {
      if (due_.empty() && !pipe_has_ended_ && Clock::now() >= next_look_) Look();
      for (; !due_.empty(); due_.pop_front(), decoder_.reset()) {
        changed = true;
        if (auto split = Advance(*due_.front())) {
          failed_looks_ = 0;
          return split;
        }
      }
    } catch (const Error& error) {  // files may be renamed, cut or removed at any moment
      if (++failed_looks_ >= kMaxFailedLooks || error.code() == Code::kAccess) throw;
      LogDebug("looking again: {}", error.what());
      due_.clear();
      decoder_.reset();
      pipe_has_ended_ = false;
      next_look_ = Clock::now() + settings_.interval;
    }
    changed |= std::exchange(count_, trails_.all().size()) != trails_.all().size();
    return std::nullopt;
  }

 private:
  bool IsFinished(const Trail& trail) const {
    return pipe_has_ended_ ||
           (settings_.finish_after.count() > 0 && Clock::now() - trail.changed_at >= settings_.finish_after);
  }

  void Look() {
    const Clock::time_point start = Clock::now();
    pipe_has_ended_ = pipe_ != nullptr && pipe_->HasEnded();
    trails_.Update();
    for (auto& trail : trails_.all()) {
      if (trail.entry.Stamp() != trail.stamp || (trail.has_open_line && IsFinished(trail))) {
        due_.push_back(&trail);
      } else if (trail.has_open_line && start - trail.changed_at >= kOpenLineNotice &&
                 noticed_.insert(trail.identity).second) {
        LogWarning("{}: its last line has no end yet and waits for one; the option finish_after_ms ends that wait",
                   trail.path);
      }
    }
    if (due_.empty()) failed_looks_ = 0;
    std::ranges::stable_sort(due_, {}, [](const Trail* trail) { return trail->entry.modified_ms; });
    const auto pause =
        std::min<Clock::duration>((Clock::now() - start) * (due_.empty() ? kPausePerLook : 4), kLongestPause);
    next_look_ = Clock::now() + std::max<Clock::duration>(pause, settings_.interval);
  }

  /// Opens the file for its new lines. Returns false if it can only be read whole.
  bool OpenLines(const Trail& trail) {
    const Format format = table_.listing().format;
    if (trail.done.end == 0) {
      const bool may_grow = table_.files().files_grow() && (HasLines(format) || format == Format::kJsonArray) &&
                            !table_.set().IsArchive(trail.path, format) && CodecOfName(trail.path) == Codec::kNone;
      if (!may_grow || table_.set().Open(table_.files(), trail.entry, format).codec != Codec::kNone) return false;
    }
    input_ = trails_.OpenGrowing(trail.entry);
    const auto now = table_.files().Stat(trail.path);
    if (!now || now->identity != trail.identity)
      throw Error(Code::kTransient, "a followed file was renamed while it was opened");
    input_.is_growing = !IsFinished(trail);
    decoder_ = table_.Decode(input_);
    if (!decoder_->has_pieces()) decoder_.reset();
    return decoder_ != nullptr;
  }

  std::optional<Split> Advance(Trail& trail) {
    if (trail.is_whole) return std::nullopt;
    if (decoder_ == nullptr && !OpenLines(trail)) return TakeWhole(trail);
    const InputFile& file = *input_.file;
    const auto piece = InFile(input_.name, [&] {
      return decoder_->PieceAfter(trail.done.end == 0 ? std::nullopt : std::optional(trail.done));
    });
    trail.saved.clear();
    if (!piece) {
      trail.has_open_line = input_.is_growing && trail.done.end < file.size() && file.Read(file.size() - 1, 1) != "\n";
      trail.stamp = trail.entry.Stamp();
      input_ = {};
      return std::nullopt;
    }
    std::string bytes = file.Read(0, std::min(piece->begin, kTopBytes));
    const FilePiece within{std::ssize(bytes), std::ssize(bytes) + piece->end - piece->begin, piece->first_line};
    bytes += file.Read(piece->begin, piece->end - piece->begin);
    std::string print = PrintOf(file, piece->end);
    if (trail.done.end > 0 && PrintOf(file, trail.done.end) != trail.print)
      throw Error(Code::kTransient, "a followed file was rewritten while it was read");
    trail.done = *piece;
    trail.print = std::move(print);
    return Split{index_,
                 {{"path", trail.path},
                  {"name", input_.name},
                  {"piece", within},
                  {"bytes", Json::binary({bytes.begin(), bytes.end()})}}};
  }

  std::optional<Split> TakeWhole(Trail& trail) const {
    const bool has_settled = pipe_ != nullptr
                                 ? pipe_has_ended_
                                 : !table_.files().files_grow() || Clock::now() - trail.changed_at >= settings_.settle;
    if (!has_settled) return std::nullopt;
    trail.is_whole = true;
    trail.stamp = trail.entry.Stamp();
    trail.saved.clear();
    const Split::Kind long_kind =
        table_.listing().format == Format::kBinary ? Split::Kind::kLengthy : Split::Kind::kRepeatable;
    return Split{index_,
                 {{"path", trail.path}, {"stamp", trail.stamp}},
                 trail.entry.size <= kShortFileBytes ? Split::Kind::kShort : long_kind};
  }

  TableReader table_;
  size_t index_;
  FollowSettings settings_;
  const Pipe* pipe_;
  Trails trails_;
  size_t count_ = 0;
  std::deque<Trail*> due_;
  FileInput input_;
  std::unique_ptr<FileDecoder> decoder_;  ///< Of the first that is due.
  Clock::time_point next_look_;
  bool pipe_has_ended_ = false;
  int failed_looks_ = 0;
  std::set<std::string> noticed_;
};

class Follower final : public Enumerator {
 public:
  Follower(const RunContext& context, const std::vector<FileSet>& sets, const SourceCatalog& catalog,
           const FollowSettings& settings, const Json& position) {
    for (size_t i = 0; i < sets.size(); ++i) {
      tables_.emplace_back(context, sets[i], catalog, i, settings, position.is_null() ? Json() : position.at(i));
      position_.push_back(tables_.back().Save());
    }
  }

  std::variant<Split, Idle, End> Next() override {
    for (size_t tries = 0; tries < tables_.size(); ++tries) {
      turn_ = (turn_ + 1) % tables_.size();
      bool changed = false;
      auto split = tables_[turn_].Next(changed);
      if (changed) position_[turn_] = tables_[turn_].Save();
      if (split) return std::move(*split);
    }
    if (std::ranges::all_of(tables_, &TableFollower::has_ended)) return End{};
    return Idle{};
  }

  std::optional<Json> Snapshot() const override { return position_; }

 private:
  std::deque<TableFollower> tables_;
  size_t turn_ = 0;
  Json position_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeFollower(const RunContext& context, const std::vector<FileSet>& sets,
                                         const SourceCatalog& catalog, const FollowSettings& settings,
                                         const Json& position) {
  return std::make_unique<Follower>(context, sets, catalog, settings, position);
}

void StartFollowedSplit(const Json& spec, TableReader& reader) {
  if (spec.contains("stamp"))
    return reader.Start(FileEntry::FromStamp(spec.at("path"), spec.at("stamp")), std::nullopt);
  const auto& bytes = spec.at("bytes").get_binary();
  reader.Start(spec.at("path"),
               {.name = spec.at("name"), .file = MemoryFile({bytes.begin(), bytes.end()}), .is_growing = true},
               spec.at("piece"));
}

}  // namespace culvert::file
