#include "connectors/mongodb/client.h"

#include <dlfcn.h>
#include <mongoc/mongoc.h>

#include <algorithm>

#include "base/abandonable.h"
#include "base/formatted.h"
#include "base/installation.h"
#include "base/threads.h"

namespace culvert::mongodb {
namespace {

void* Symbol(const char* name) {
  static void* const library = OpenLibrary("libmongoc-1.0.so.0");
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    throw Error(Code::kFailed, Formatted("MongoDB needs {} of libmongoc-1.0.so.0, which cannot be loaded", name),
                "it belongs with culvert's other libraries; build or install culvert again");
  }
  return symbol;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CULVERT_MONGOC(name) \
  decltype(&mongoc_##name) name = reinterpret_cast<decltype(&mongoc_##name)>(Symbol("mongoc_" #name))
// NOLINTEND(bugprone-macro-parentheses)

struct Functions {
  CULVERT_MONGOC(init);
  CULVERT_MONGOC(log_set_handler);
  CULVERT_MONGOC(uri_new_with_error);
  CULVERT_MONGOC(uri_destroy);
  CULVERT_MONGOC(client_new_from_uri_with_error);
  CULVERT_MONGOC(client_destroy);
  CULVERT_MONGOC(client_set_error_api);
  CULVERT_MONGOC(client_command_simple);
  CULVERT_MONGOC(client_write_command_with_opts);
  CULVERT_MONGOC(client_get_collection);
  CULVERT_MONGOC(collection_destroy);
  CULVERT_MONGOC(collection_find_with_opts);
  CULVERT_MONGOC(cursor_next);
  CULVERT_MONGOC(cursor_error);
  CULVERT_MONGOC(cursor_destroy);

  Functions() {
    log_set_handler(nullptr, nullptr);
    init();
  }
};

#undef CULVERT_MONGOC

const Functions& Api() {
  static const Functions functions;
  return functions;
}

/// Lends a document to the driver.
struct Lent {
  bson_t bson;

  explicit Lent(const Document& document) {
    bson_init_static(&bson, reinterpret_cast<const uint8_t*>(document.bytes().data()), document.bytes().size());
  }
};

std::string_view BytesOf(const bson_t& bson) { return {reinterpret_cast<const char*>(bson_get_data(&bson)), bson.len}; }

}  // namespace

Code CodeOf(int64_t number) {
  const auto is_one_of = [&](std::initializer_list<int64_t> numbers) { return std::ranges::contains(numbers, number); };
  if (number == 11000) return Code::kConflict;
  if (is_one_of({13, 18, 8000})) return Code::kAccess;
  // A host is out of reach or shuts down, a cursor is lost, a primary steps down, writes conflict.
  return is_one_of(
             {6, 7, 43, 64, 89, 91, 112, 133, 134, 175, 189, 237, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436})
             ? Code::kTransient
             : Code::kFailed;
}

struct Client::State {
  Endpoint endpoint;
  std::shared_ptr<mongoc_client_t> client;
  std::shared_ptr<mongoc_cursor_t> cursor;

  mongoc_client_t* Connected() {
    if (client != nullptr) return client.get();
    bson_error_t error{};
    const std::shared_ptr<mongoc_uri_t> uri(Api().uri_new_with_error(endpoint.uri.c_str(), &error), Api().uri_destroy);
    if (uri != nullptr) client.reset(Api().client_new_from_uri_with_error(uri.get(), &error), Api().client_destroy);
    if (client == nullptr)
      throw Error(Code::kJob, Formatted("the MongoDB URL is wrong: {}", std::string(error.message)),
                  "percent-encode any of :/?#@ in a password");
    Api().client_set_error_api(client.get(), MONGOC_ERROR_API_VERSION_2);
    return client.get();
  }

  Error Failure(const bson_error_t& error, Clock::time_point start) const {
    const bool is_from_server = error.domain == MONGOC_ERROR_SERVER || error.domain == MONGOC_ERROR_WRITE_CONCERN;
    const std::string message = error.message;
    // The driver gives every failure during a login the same code.
    const bool is_of_login = error.domain == MONGOC_ERROR_CLIENT && error.code == MONGOC_ERROR_CLIENT_AUTHENTICATE;
    const bool is_login_cut = is_of_login && (message.starts_with("Failed to send") || message.contains("shutdown"));
    const bool is_lost =
        error.domain == MONGOC_ERROR_STREAM || error.domain == MONGOC_ERROR_SERVER_SELECTION || is_login_cut;
    const bool is_refusal = (is_of_login && !is_login_cut) || message.contains("certificate");
    const bool was_silent =
        is_lost && endpoint.timeout_ms > 0 && Clock::now() - start >= Milliseconds(endpoint.timeout_ms * 9 / 10);
    return {is_from_server ? CodeOf(error.code)
                           : (is_refusal ? Code::kAccess : (is_lost ? Code::kTransient : Code::kFailed)),
            Formatted("MongoDB at {}{}: {}", endpoint.hosts,
                      was_silent ? Formatted(" was silent for {} ms", endpoint.timeout_ms) : "", message),
            is_refusal && !is_lost ? "a user of another database needs ?authSource=admin in the URL" : ""};
  }
};

Client::Client(const Endpoint& endpoint, std::stop_token cancel)
    : cancel_(std::move(cancel)), state_(std::make_shared<State>(endpoint)) {}

/// Closing talks to the server, and is not worth a wait.
Client::~Client() {
  std::packaged_task<void()> close([state = std::move(state_)]() mutable { state.reset(); });
  const auto closed = close.get_future();
  StartAbandonable(std::move(close));
  closed.wait_for(Milliseconds(cancel_.stop_requested() ? 50 : 500));
}

Document Client::Run(const std::string& database, Document command, bool changes) {
  return RunAbandonably(cancel_, [state = state_, database, command = std::move(command), changes] {
    const Clock::time_point start = Clock::now();
    mongoc_client_t* client = state->Connected();
    const Lent lent(command);
    bson_t reply;
    bson_error_t error{};
    const bool ok =
        changes ? Api().client_write_command_with_opts(client, database.c_str(), &lent.bson, nullptr, &reply, &error)
                : Api().client_command_simple(client, database.c_str(), &lent.bson, nullptr, &reply, &error);
    Document answer(BytesOf(reply));
    bson_destroy(&reply);
    if (!ok) throw state->Failure(error, start);
    return answer;
  });
}

Document Client::Ask(const std::string& database, Document command) {
  return Run(database, std::move(command), /*changes=*/false);
}

Document Client::Change(const std::string& database, Document command) {
  return Run(database, std::move(command), /*changes=*/true);
}

void Client::Find(const Collection& collection, const Document& filter, const Document& options) {
  RunAbandonably(cancel_, [state = state_, collection, filter, options] {
    mongoc_collection_t* own =
        Api().client_get_collection(state->Connected(), collection.database.c_str(), collection.name.c_str());
    const Lent lent_filter(filter);
    const Lent lent_options(options);
    state->cursor.reset(Api().collection_find_with_opts(own, &lent_filter.bson, &lent_options.bson, nullptr),
                        Api().cursor_destroy);
    Api().collection_destroy(own);
  });
}

std::string Client::Next(size_t bytes) {
  return RunAbandonably(cancel_, [state = state_, bytes] {
    const Clock::time_point start = Clock::now();
    std::string documents;
    for (const bson_t* document = nullptr; state->cursor != nullptr && documents.size() < bytes;) {
      if (Api().cursor_next(state->cursor.get(), &document)) {
        documents += BytesOf(*document);
      } else if (bson_error_t error{}; Api().cursor_error(state->cursor.get(), &error)) {
        throw state->Failure(error, start);
      } else {
        state->cursor.reset();
      }
    }
    return documents;
  });
}

Document Client::Describe(const Collection& collection) {
  const Document answer =
      Ask(collection.database, Document().AddNumber("listCollections", 1).Add("filter", collection.Command("name")));
  const Value found = answer["cursor"]["firstBatch"]["0"];
  return found.is_null() ? Document() : Document(found.bytes);
}

bool Client::HasDocuments(const Collection& collection) {
  const Document answer =
      Ask(collection.database, collection.Command("find").AddNumber("limit", 1).AddFlag("singleBatch", true));
  return !answer["cursor"]["firstBatch"]["0"].is_null();
}

/// The driver would keep counters in a file of /dev/shm, which every run would leave behind.
void PrepareDriver() { setenv("MONGOC_DISABLE_SHM", "1", /*replace=*/0); }

}  // namespace culvert::mongodb
