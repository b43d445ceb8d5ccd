#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "data/batch.h"
#include "io/local_file.h"

namespace culvert::verify {

/// Batches in a scratch file, which is made for the first and removed with this. Any thread may add.
class Pile {
 public:
  explicit Pile(Path folder) : folder_(std::move(folder)) {}
  Pile(const Pile&) = delete;
  ~Pile();

  void Add(size_t label, const Batch& batch);
  /// Once all are added.
  void ForEach(size_t label, const std::function<void(const Batch&)>& visit);
  int64_t Rows(size_t label) const;

 private:
  struct Part {
    int64_t offset;
    size_t table;
    int64_t rows;
  };

  Path folder_;
  std::mutex mutex_;
  std::unique_ptr<DurableFile> file_;
  bool is_closed_ = false;
  std::map<size_t, std::vector<Part>> parts_;
};

}  // namespace culvert::verify
