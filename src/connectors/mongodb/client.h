#pragma once

#include <stop_token>

#include "connectors/mongodb/document.h"
#include "connectors/mongodb/endpoint.h"

namespace culvert::mongodb {

inline constexpr const char* kSystem = "mongodb";
inline constexpr const char* kIdField = "_id";
/// The `native_type` of a binary column whose values are a BSON type's byte and that value, or NULL if it is missing.
inline constexpr const char* kRawType = "bson";
/// That of a text column of ObjectIds in hexadecimal.
inline constexpr const char* kObjectIdType = "objectId";

struct Collection {
  std::string database;
  std::string name;

  std::string ToString() const { return database + "." + name; }
  /// The start of a command about it.
  Document Command(std::string_view verb) const { return Document().AddText(verb, name); }
};

/// The code for one of the server's error numbers.
Code CodeOf(int64_t number);

/// A connection, for one thread. Every wait ends at the time-out, or once `cancel` is requested.
class Client {
 public:
  Client(const Endpoint& endpoint, std::stop_token cancel);
  Client(const Client&) = delete;
  ~Client();

  Document Ask(const std::string& database, Document command);
  /// The same for a command that changes something; it returns once that is durable.
  Document Change(const std::string& database, Document command);

  /// Starts a query, in place of any earlier one.
  void Find(const Collection& collection, const Document& filter, const Document& options);
  /// Its next documents, about so many bytes of them, one after another; empty at its end.
  std::string Next(size_t bytes);

  /// The collection's entry in the database's list; empty if it is missing.
  Document Describe(const Collection& collection);
  bool HasDocuments(const Collection& collection);

 private:
  struct State;

  Document Run(const std::string& database, Document command, bool changes);

  std::stop_token cancel_;
  std::shared_ptr<State> state_;
};

/// Call before any thread starts.
void PrepareDriver();

}  // namespace culvert::mongodb
