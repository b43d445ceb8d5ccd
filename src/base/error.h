#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace culvert {

/// What kind of failure an Error is. The kind decides the exit code and whether the job tries again.
enum class Code {
  kJob,         ///< The job or its arguments are wrong.
  kData,        ///< A row does not fit.
  kConflict,    ///< A row repeats a unique key of the target.
  kContention,  ///< A transaction lost a deadlock; the connection is still good.
  kTransient,   ///< A lost connection, a restarting server, a timeout.
  kAccess,      ///< Wrong credentials or a missing privilege.
  kOutgrown,    ///< A source met data that its guessed schema cannot hold.
  kFailed,      ///< Any other lasting failure.
};

/// A place in a job file or a data file. Lines and columns count from 1; 0 means unknown.
struct Location {
  std::string file;
  long line = 0;
  long column = 0;

  std::string ToString() const;
};

/// The one exception type: what went wrong, what to try, and where.
class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message, std::string hint = {}, Location where = {})
      : std::runtime_error(message), code_(code), hint_(std::move(hint)), where_(std::move(where)) {}

  Code code() const { return code_; }
  const std::string& hint() const { return hint_; }
  const Location& where() const { return where_; }
  bool retryable() const { return code_ == Code::kTransient || code_ == Code::kContention; }
  /// Whether leaving out some rows could make the failed operation succeed.
  bool blames_rows() const { return code_ == Code::kData || code_ == Code::kConflict; }

  /// The same error with `context` and a colon in front of its message.
  Error Within(std::string_view context) const;
  /// The same error, placed at `where` unless it has a place already.
  Error At(const Location& where) const;
  /// Place, message and hint as one text, without secrets.
  std::string Describe() const;

 private:
  Code code_;
  std::string hint_;
  Location where_;
};

/// The exception being handled, as an Error. Call only inside a catch block.
Error CurrentError();

/// Collects a job's mistakes, so that one run reports them all.
struct Diagnostics {
  std::vector<Error> errors;
  std::vector<Error> warnings;

  /// Runs `step`, and records the Error it throws, if any, at `where`.
  template <typename Step>
  void Try(const Location& where, const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      errors.push_back(error.At(where));
    }
  }
};

}  // namespace culvert
