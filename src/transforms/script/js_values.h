// JavaScript values from JSON and back, without losing a digit.
#pragma once

#include <quickjs/quickjs.h>

#include <string>
#include <utility>

#include "data/cells.h"

namespace culvert::transforms {

/// Thrown when QuickJS has an exception waiting.
struct JsFailure {};

/// Owns a reference to a value.
class JsValue {
 public:
  JsValue() = default;
  /// Takes over what a QuickJS function returned.
  JsValue(JSContext* context, JSValue value) : context_(context), value_(value) {
    if (JS_IsException(value) != 0) throw JsFailure{};
  }
  JsValue(JsValue&& other) noexcept : context_(std::exchange(other.context_, nullptr)), value_(other.value_) {}
  JsValue& operator=(JsValue&& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(value_, other.value_);
    return *this;
  }
  ~JsValue() {
    if (context_ != nullptr) JS_FreeValue(context_, value_);
  }

  JSValue get() const { return value_; }
  /// A further reference, for a function that takes one over.
  JSValue Share() const { return JS_DupValue(context_, value_); }
  bool is_object() const { return JS_IsObject(value_) != 0; }

  JsValue Property(const char* name) const { return {context_, JS_GetPropertyStr(context_, value_, name)}; }
  JsValue Property(JSAtom name) const { return {context_, JS_GetProperty(context_, value_, name)}; }
  void Define(JSAtom name, const JsValue& value) const {
    if (JS_DefinePropertyValue(context_, value_, name, value.Share(), JS_PROP_C_W_E) < 0) throw JsFailure{};
  }
  std::string ToText() const;

 private:
  JSContext* context_ = nullptr;
  JSValue value_ = JS_UNDEFINED;
};

/// An object's own enumerable names.
class JsKeys {
 public:
  JsKeys(JSContext* context, const JsValue& object);
  JsKeys(const JsKeys&) = delete;
  JsKeys& operator=(const JsKeys&) = delete;
  ~JsKeys() { JS_FreePropertyEnum(context_, keys_, size_); }

  std::span<const JSPropertyEnum> all() const { return {keys_, size_}; }
  std::string NameOf(JSAtom key) const { return JsValue(context_, JS_AtomToString(context_, key)).ToText(); }

 private:
  JSContext* context_;
  JSPropertyEnum* keys_ = nullptr;
  uint32_t size_ = 0;
};

/// Objects get `prototype`. An integer that a double cannot hold is a BigInt, and any other such number a string.
JsValue FromJson(JSContext* context, Cell json, const JsValue& prototype);

/// Throws Code::kData for what JSON cannot hold, but for undefined, which is null.
void AppendJson(JSContext* context, const JsValue& value, std::string& out, int depth = 0);

}  // namespace culvert::transforms
