#include "transforms/script/sandbox.h"

#include <algorithm>
#include <ctime>
#include <unordered_map>

#include "base/formatted.h"
#include "base/log.h"
#include "base/stopping.h"
#include "base/typography.h"
#include "transforms/script/js_values.h"

namespace culvert::transforms {
namespace {

constexpr size_t kStackBytes = 1 << 20;
constexpr std::string_view kFileName = "script";

/// Gives the prototype of records. Objects in general cannot have `get`, which would make any of them an accessor's
/// description; arrays can.
constexpr std::string_view kPrelude = R"js(
(function (log) {
  const hide = (target, methods) => {
    for (const [name, value] of Object.entries(methods))
      Object.defineProperty(target, name, { value, writable: true, configurable: true });
    return target;
  };
  globalThis.print = (...parts) => log(parts.join(" "));
  globalThis.console = { log: print, info: print, warn: print, error: print };
  hide(Array.prototype, {
    get(index) { return this[index] ?? null; },
    put(index, value) { this[index] = value; },
    add(value) { this.push(value); },
    size() { return this.length; },
    isEmpty() { return this.length === 0; },
  });
  return hide({}, {
    get(key) { return Object.hasOwn(this, key) ? this[key] ?? null : null; },
    put(key, value) { Object.defineProperty(this, key, { value, writable: true, configurable: true, enumerable: true }); },
    remove(key) { delete this[key]; },
    containsKey(key) { return Object.hasOwn(this, key); },
    keySet() { return Object.keys(this); },
    size() { return Object.keys(this).length; },
    isEmpty() { return Object.keys(this).length === 0; },
  });
}))js";

/// The script starts on the first line. It may assign to `output` and return early, so `output` is read by a closure.
constexpr std::string_view kOpening =
    "(function (input, originalData, output, drop, $call) { $call.output = () => output; ";

Milliseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return Milliseconds(time.tv_sec * 1000 + time.tv_nsec / 1'000'000);
}

}  // namespace

class Sandbox::Engine {
 public:
  explicit Engine(const Sandbox& owner) : owner_(owner) {
    if (context_ == nullptr) throw std::bad_alloc();
    JS_SetMemoryLimit(runtime_.get(), owner.limits_.memory_bytes);
    JS_SetMaxStackSize(runtime_.get(), kStackBytes);
    JS_SetInterruptHandler(runtime_.get(), ShouldStop, this);
    JS_SetContextOpaque(context(), this);
    try {
      const JsValue log(context(), JS_NewCFunction(context(), LogLine, "log", 1));
      JSValue argument = log.get();
      prototype_ = {context(),
                    JS_Call(context(), Evaluate(std::string(kPrelude), "prelude").get(), JS_UNDEFINED, 1, &argument)};
      drop_ = {context(), JS_NewCFunction(context(), Drop, "drop", 0)};
      call_ = {context(), JS_NewObject(context())};
      function_ = Evaluate(std::string(kOpening) + owner.script_.text + "\n})", std::string(kFileName).c_str());
    } catch (const JsFailure&) {
      const auto [message, where] = TakeException();
      for (size_t at = 0; at < owner.script_.text.size(); ++at) {
        const std::string_view rest = std::string_view(owner.script_.text).substr(at);
        if (!LeadingTypographicQuote(rest).empty() && owner.script_.PlaceOf(at).line == where.line)
          RefuseTypographicQuote(rest, where);
      }
      throw Error(Code::kJob, "this script is not JavaScript: " + message, "", where);
    }
  }

  ~Engine() {
    for (const JSAtom name : names_) JS_FreeAtom(context(), name);
  }

  /// Whether the last failure may have left the runtime without room.
  bool is_spent() const { return is_spent_; }

  const ScriptOutput& Run(Record input, Record original) {
    started_.reset();
    result_.is_dropped = false;
    try {
      Call(input, original);
    } catch (const JsFailure&) {
      const auto [message, where] = TakeException();
      ThrowIfStopped(owner_.cancel_);
      if (!result_.is_dropped || is_spent_) throw Failure(message, where);
    }
    return result_;
  }

 private:
  JSContext* context() const { return context_.get(); }

  static int ShouldStop(JSRuntime* /*runtime*/, void* self) {
    Engine& engine = *static_cast<Engine*>(self);
    if (!engine.started_) engine.started_ = ThreadTime();  // this is first asked after some microseconds
    engine.is_late_ = ThreadTime() - *engine.started_ > engine.owner_.limits_.time_for_row;
    return engine.is_late_ || engine.owner_.cancel_.stop_requested() ? 1 : 0;
  }

  static JSValue Drop(JSContext* context, JSValue /*self*/, int /*count*/, JSValue* /*arguments*/) {
    static_cast<Engine*>(JS_GetContextOpaque(context))->result_.is_dropped = true;
    return JS_UNDEFINED;
  }

  static JSValue LogLine(JSContext* context, JSValue /*self*/, int /*count*/, JSValue* arguments) {
    const char* text = JS_ToCString(context, arguments[0]);
    if (text == nullptr) return JS_EXCEPTION;
    LogInfo("script: {}", Excerpt(text, 2000));
    JS_FreeCString(context, text);
    return JS_UNDEFINED;
  }

  JsValue Evaluate(const std::string& code, const char* file) const {
    return {context(), JS_Eval(context(), code.c_str(), code.size(), file, JS_EVAL_TYPE_GLOBAL)};
  }

  /// The waiting exception's text, and its line in the job file.
  std::pair<std::string, Location> TakeException() {
    const JsValue thrown(context(), JS_GetException(context()));
    std::pair<std::string, Location> found{"out of memory", owner_.script_.where};
    try {
      JS_SetMemoryLimit(runtime_.get(), 2 * owner_.limits_.memory_bytes);
      if (JS_IsNull(thrown.get()) == 0) found.first = Excerpt(thrown.ToText(), 300);
      const std::string stack = thrown.is_object() ? thrown.Property("stack").ToText() : "";
      const size_t at = stack.find(std::string(kFileName) + ":");
      if (at != std::string::npos) {
        const long last_line =
            std::ranges::count(owner_.script_.text, '\n') + (owner_.script_.text.ends_with('\n') ? 0 : 1);
        found.second = owner_.script_.PlaceOfLine(std::clamp(
            std::strtol(stack.c_str() + at + kFileName.size() + 1, nullptr, 10), 1L, std::max(last_line, 1L)));
      }
    } catch (const JsFailure&) {
      JS_FreeValue(context(), JS_GetException(context()));
    }
    JS_SetMemoryLimit(runtime_.get(), owner_.limits_.memory_bytes);
    is_spent_ = is_late_ || found.first.contains("out of memory");
    return found;
  }

  Error Failure(const std::string& message, const Location& where) const {
    const std::string script = Formatted("the script at {}:{}", where.file, where.line);
    if (is_late_)
      return {Code::kData, Formatted("{} ran for more than {} ms", script, owner_.limits_.time_for_row.count()),
              "look for an endless loop, or raise timeout_ms"};
    if (is_spent_)
      return {Code::kData, Formatted("{} needs more than {} MB of memory", script, owner_.limits_.memory_bytes >> 20),
              "keep nothing between records, or raise memory_mb"};
    return {Code::kData, Formatted("{} fails with {}", script, message)};
  }

  JsValue NewRecord() const { return {context(), JS_NewObjectProto(context(), prototype_.get())}; }

  JsValue OriginalRecord(Record original) const {
    JsValue record = NewRecord();
    for (size_t i = 0; i < original.values.size(); ++i) {
      const JsValue value = FromJson(context(), original.values[i], prototype_);
      if (JS_DefinePropertyValueStr(context(), record.get(), original.names[i].c_str(), value.Share(), JS_PROP_C_W_E) <
          0)
        throw JsFailure{};
    }
    return record;
  }

  void Call(Record fields, Record original) {
    for (size_t i = names_.size(); i < fields.names.size(); ++i) {
      names_.push_back(JS_NewAtomLen(context(), fields.names[i].data(), fields.names[i].size()));
      indexes_[names_.back()] = i;
    }
    const JsValue input = NewRecord();
    const JsValue output = NewRecord();
    std::vector<JsValue> given(names_.size());
    for (size_t i = 0; i < names_.size(); ++i) {
      given[i] = FromJson(context(), fields.values[i], prototype_);
      output.Define(names_[i], given[i]);
      if (given[i].is_object()) {
        input.Define(names_[i], FromJson(context(), fields.values[i], prototype_));
      } else {
        input.Define(names_[i], given[i]);
      }
    }
    const JsValue original_data = OriginalRecord(original);
    std::array arguments{input.get(), original_data.get(), output.get(), drop_.get(), call_.get()};
    const JsValue returned(context(),
                           JS_Call(context(), function_.get(), JS_UNDEFINED, arguments.size(), arguments.data()));
    if (!result_.is_dropped)
      Collect({context(), JS_Call(context(), call_.Property("output").get(), JS_UNDEFINED, 0, nullptr)}, fields, given);
  }

  void Collect(const JsValue& output, Record fields, const std::vector<JsValue>& given) {
    using Fate = ScriptOutput::Fate;
    if (!output.is_object() || JS_IsArray(context(), output.get()) != 0)
      throw Error(Code::kData, "the script has left no record in `output`", "drop() leaves a record out");
    result_.fates.assign(names_.size(), Fate::kRemoved);
    result_.changed.clear();
    const JsKeys keys(context(), output);
    for (const auto& key : keys.all()) {
      const JsValue value = output.Property(key.atom);
      const auto known = indexes_.find(key.atom);
      const bool is_known = known != indexes_.end();
      if (is_known) result_.fates[known->second] = Fate::kUnchanged;
      if (is_known && !value.is_object() && JS_SameValue(context(), value.get(), given[known->second].get()) != 0)
        continue;
      ScriptOutput::Field field{keys.NameOf(key.atom)};
      try {
        AppendJson(context(), value, field.json);
      } catch (const Error& error) {
        const Location& where = owner_.script_.where;
        throw Error(Code::kData,
                    Formatted("the script at {}:{} gives '{}' a value that {}", where.file, where.line, field.name,
                              error.what()),
                    error.hint());
      }
      if (is_known && value.is_object() && IsSameJson(field.json, fields.values[known->second])) continue;
      if (is_known) result_.fates[known->second] = Fate::kChanged;
      result_.changed.push_back(std::move(field));
    }
  }

  /// Whether `given` would be written as `json` if the script had not touched it.
  bool IsSameJson(const std::string& json, Cell given) const {
    if (json == given) return true;
    std::string untouched;
    AppendJson(context(), FromJson(context(), given, prototype_), untouched);
    return json == untouched;
  }

  const Sandbox& owner_;
  std::unique_ptr<JSRuntime, void (*)(JSRuntime*)> runtime_{JS_NewRuntime(), JS_FreeRuntime};
  std::unique_ptr<JSContext, void (*)(JSContext*)> context_{runtime_ ? JS_NewContext(runtime_.get()) : nullptr,
                                                            JS_FreeContext};
  JsValue prototype_;
  JsValue drop_;
  JsValue call_;
  JsValue function_;
  std::vector<JSAtom> names_;
  std::unordered_map<JSAtom, size_t> indexes_;
  std::optional<Milliseconds> started_;
  bool is_late_ = false;
  bool is_spent_ = false;
  ScriptOutput result_;
};

Sandbox::Sandbox(const ConfigNode& script, ScriptLimits limits, std::stop_token cancel)
    : script_(script), limits_(limits), cancel_(std::move(cancel)), engine_(std::make_unique<Engine>(*this)) {}

Sandbox::~Sandbox() = default;

const ScriptOutput& Sandbox::Run(Record input, Record original) {
  if (engine_->is_spent()) {
    engine_.reset();
    engine_ = std::make_unique<Engine>(*this);
  }
  return engine_->Run(input, original);
}

}  // namespace culvert::transforms
