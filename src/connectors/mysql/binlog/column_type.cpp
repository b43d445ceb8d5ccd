#include "connectors/mysql/binlog/column_type.h"

#include <algorithm>
#include <format>

#include "connectors/mysql/client.h"
#include "connectors/mysql/types.h"

namespace culvert::mysql {
namespace {

using Kind = Token::Kind;

struct Base {
  int logged;
  int sent = logged;  ///< In a query's result.
  bool is_text = false;
};

const std::map<std::string, Base>& Bases() {
  static const auto bases = [] {
    std::map<std::string, Base> all;
    const auto add = [&](std::string_view names, Base base) {
      for (const auto& name : SplitTrimmed(names, ' ')) all.emplace(name, base);
    };
    add("tinyint", {MYSQL_TYPE_TINY});
    add("smallint", {MYSQL_TYPE_SHORT});
    add("mediumint", {MYSQL_TYPE_INT24});
    add("int", {MYSQL_TYPE_LONG});
    add("bigint", {MYSQL_TYPE_LONGLONG});
    add("float", {MYSQL_TYPE_FLOAT});
    add("double", {MYSQL_TYPE_DOUBLE});
    add("decimal", {MYSQL_TYPE_NEWDECIMAL});
    add("bit", {MYSQL_TYPE_BIT});
    add("year", {MYSQL_TYPE_YEAR});
    add("date", {MYSQL_TYPE_DATE});
    add("time", {MYSQL_TYPE_TIME2, MYSQL_TYPE_TIME});
    add("datetime", {MYSQL_TYPE_DATETIME2, MYSQL_TYPE_DATETIME});
    add("timestamp", {MYSQL_TYPE_TIMESTAMP2, MYSQL_TYPE_TIMESTAMP});
    add("char uuid inet4 inet6", {MYSQL_TYPE_STRING, MYSQL_TYPE_STRING, true});
    add("binary", {MYSQL_TYPE_STRING});
    add("varchar", {MYSQL_TYPE_VARCHAR, MYSQL_TYPE_VAR_STRING, true});
    add("varbinary", {MYSQL_TYPE_VARCHAR, MYSQL_TYPE_VAR_STRING});
    add("tinytext text mediumtext longtext", {MYSQL_TYPE_BLOB, MYSQL_TYPE_BLOB, true});
    add("tinyblob blob mediumblob longblob", {MYSQL_TYPE_BLOB});
    add("enum", {MYSQL_TYPE_ENUM, MYSQL_TYPE_STRING, true});
    add("set", {MYSQL_TYPE_SET, MYSQL_TYPE_STRING, true});
    add("json", {MYSQL_TYPE_JSON});
    add("vector", {242});
    add("geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection",
        {MYSQL_TYPE_GEOMETRY});
    return all;
  }();
  return bases;
}

class DefinitionParser {
 public:
  DefinitionParser(Tokens& tokens, const Surroundings& surroundings)
      : tokens_(tokens), surroundings_(surroundings), collation_(surroundings.collation) {}

  Definition Parse() {
    const std::string name = tokens_.TakeName();
    TakeType();
    while (!tokens_.done()) TakeAttribute();
    if (collation_.starts_with("binary") && Bases().at(base_).is_text) tokens_.Refuse();
    Column column = MakeColumn(name);
    column.nullable = definition_.column.nullable;
    column.auto_increment = definition_.column.auto_increment;
    column.generated = definition_.column.generated;
    column.comment = definition_.column.comment;
    definition_.column = std::move(column);
    CheckFill();
    const arrow::Type::type id = definition_.column.type->id();
    definition_.column.nullable |=
        surroundings_.style.zero_dates_are_null && (id == arrow::Type::DATE32 || id == arrow::Type::TIMESTAMP);
    return definition_;
  }

 private:
  void TakeType() {
    static const std::map<std::string, std::string> synonyms{
        {"integer", "int"},   {"int1", "tinyint"},    {"int2", "smallint"}, {"int3", "mediumint"},
        {"int4", "int"},      {"int8", "bigint"},     {"dec", "decimal"},   {"numeric", "decimal"},
        {"fixed", "decimal"}, {"float4", "float"},    {"float8", "double"}, {"character", "char"},
        {"nchar", "char"},    {"nvarchar", "varchar"}};
    if (tokens_.TakeIf("national") || tokens_.Peek().Is("nchar nvarchar")) collation_ = "utf8mb3_general_ci";
    if (tokens_.TakeIf("bool boolean")) {
      base_ = "tinyint";
      numbers_ = {1};
      return;
    }
    base_ = Lower(tokens_.Peek().text);
    if (synonyms.contains(base_)) base_ = synonyms.at(base_);
    if (base_ == "real") base_ = surroundings_.mode.real_is_float() ? "float" : "double";
    if (!Bases().contains(base_)) tokens_.Refuse();
    tokens_.Take();
    tokens_.TakeIf("precision");
    if (tokens_.TakeIf("varying")) base_ = "varchar";
    for (const auto& token : tokens_.TakeGroup()) {
      if (token.Is(",")) continue;
      const std::optional<int64_t> number = ToInteger(token.text);
      if (IsLabelled() ? token.kind != Kind::kString : !number || *number < 0 || *number >> 32 != 0) tokens_.Refuse();
      if (IsLabelled()) labels_.push_back(token.text.substr(0, token.text.find_last_not_of(' ') + 1));
      if (!IsLabelled()) numbers_.push_back(number.value_or(0));
    }
    if (base_ == "float" && numbers_.size() == 1) base_ = std::exchange(numbers_, {})[0] > 24 ? "double" : "float";
    if (base_ == "decimal") numbers_ = {Number(0, 10), Number(1, 0)};
    if (base_ == "decimal" && (numbers_[0] < 1 || numbers_[0] > 65 || numbers_[1] > numbers_[0])) tokens_.Refuse();
    if (base_ == "char" || base_ == "binary" || base_ == "bit") numbers_ = {Number(0, 1)};
    if ((base_.starts_with("time") || base_ == "datetime") && Number(0, 0) == 0) numbers_.clear();
  }

  bool IsLabelled() const { return base_ == "enum" || base_ == "set"; }
  int64_t Number(size_t index, int64_t otherwise) const {
    return index < numbers_.size() ? numbers_[index] : otherwise;
  }

  void TakeAttribute() {
    Column& column = definition_.column;
    if (TakeCollation(tokens_, collation_)) return;
    if (tokens_.Peek().Is("unsigned zerofill")) {
      is_zerofill_ |= tokens_.Take().Is("zerofill");
      is_unsigned_ = true;
    } else if (tokens_.TakeAll("not null") || tokens_.TakeAll("primary key") || tokens_.TakeIf("key")) {
      column.nullable = false;
    } else if (tokens_.TakeIf("default")) {
      TakeDefault();
    } else if (tokens_.TakeIf("comment")) {
      column.comment = tokens_.Take().text;
    } else if (tokens_.TakeIf("auto_increment")) {
      column.auto_increment = true;
    } else if (tokens_.TakeAll("generated always as") || tokens_.TakeIf("as")) {
      if (tokens_.TakeGroup().empty()) tokens_.Refuse();
      column.generated = true;
    } else if (tokens_.TakeIf("first")) {
      definition_.is_first = true;
    } else if (tokens_.TakeIf("after")) {
      definition_.after = tokens_.TakeName();
    } else if (tokens_.TakeIf("binary")) {
      collation_ = collation_.substr(0, collation_.find('_')) + "_bin";
    } else {
      SkipAttribute();
    }
  }

  /// Those that say nothing of a column's values.
  void SkipAttribute() {
    if (tokens_.TakeAll("unique key") || tokens_.TakeAll("not enforced") ||
        tokens_.TakeIf("null signed unique virtual stored persistent visible invisible enforced"))
      return;
    if (tokens_.TakeIf("references")) {
      while (!tokens_.done() && !tokens_.Peek().Is("first after")) tokens_.Take();
    } else if (tokens_.TakeAll("on update") || tokens_.TakeIf("column_format storage srid") ||
               tokens_.Peek().Is("check")) {
      tokens_.Take();
      tokens_.TakeGroup();
    } else if (tokens_.TakeIf("constraint")) {
      if (!tokens_.Peek().Is("check")) tokens_.TakeName();
    } else {
      tokens_.Refuse();
    }
  }

  void TakeDefault() {
    has_default_ = true;
    if (tokens_.TakeIf("null")) return;
    std::string text = tokens_.TakeIf("-") ? "-" : "";
    tokens_.TakeIf("+");
    const auto is_number = [&] {
      return tokens_.Peek().kind == Kind::kWord && std::ranges::all_of(tokens_.Peek().text, IsDigit);
    };
    if (tokens_.Peek().kind == Kind::kString) {
      while (tokens_.Peek().kind == Kind::kString) text += tokens_.Take().text;
      is_quoted_ = true;
    } else if (tokens_.Peek().Is("true false")) {
      text += tokens_.Take().Is("true") ? "1" : "0";
    } else if (is_number()) {
      text += tokens_.Take().text;
      if (tokens_.TakeIf(".")) text += "." + (is_number() ? tokens_.Take().text : "0");
    } else {  // an expression, a function, or a literal with a prefix
      if (!tokens_.Peek().Is("(")) tokens_.Take();
      tokens_.TakeGroup();
      if (tokens_.Peek().kind == Kind::kString) tokens_.Take();
      definition_.is_fill_known = false;
    }
    definition_.fill = text;
  }

  Column MakeColumn(std::string name) const {
    constexpr unsigned kBinaryCharset = 63;
    constexpr unsigned kAnyDecimals = 31;
    const Base& base = Bases().at(base_);
    const bool is_float = base_ == "float" || base_ == "double";
    MYSQL_FIELD field{};
    field.name = name.data();
    field.name_length = static_cast<unsigned>(name.size());
    field.type = static_cast<enum_field_types>(base.sent);
    field.flags = is_unsigned_ ? UNSIGNED_FLAG : 0;
    field.charsetnr = base.is_text ? 0 : kBinaryCharset;
    field.decimals = is_float ? Number(1, kAnyDecimals) : Number(base_ == "decimal" ? 1 : 0, 0);
    field.length = Number(0, 0) + (base_ == "decimal" ? (field.decimals > 0 ? 1 : 0) + (is_unsigned_ ? 0 : 1) : 0);
    for (const auto& label : labels_) {
      const size_t size = CountCharacters(label);
      field.length =
          base_ == "enum" ? std::max(field.length, size) : field.length + size + (&label != labels_.data() ? 1 : 0);
    }
    if (base.is_text) field.length *= 4;
    Column column = ToColumn(field, surroundings_.style);
    const bool is_mariadb_type = base_ == "uuid" || base_.starts_with("inet");
    if (base_ == "uuid") column.meaning = Meaning::kUuid;
    if (base.is_text && !is_mariadb_type) column.native_collation = collation_;
    column.native_system = is_mariadb_type ? kMariaDb : kSystem;
    const std::string arguments = IsLabelled()
                                      ? Join(labels_, ",", Literal)
                                      : Join(numbers_, ",", [](int64_t number) { return std::to_string(number); });
    column.native_type = base_ + (arguments.empty() ? "" : "(" + arguments + ")") + (is_unsigned_ ? " unsigned" : "") +
                         (is_zerofill_ ? " zerofill" : "");
    return column;
  }

  /// The server adjusts some defaults to their types, or to the time zone of whoever gave them.
  void CheckFill() {
    const Column& column = definition_.column;
    const bool is_number = base_.ends_with("int") || base_ == "decimal" || base_ == "double" || base_ == "float";
    const bool is_text = base_.ends_with("char") || base_.ends_with("text");
    auto& fill = definition_.fill;
    if (!has_default_ && !column.nullable)
      fill = is_number ? "0" : (base_ == "enum" && !labels_.empty() ? labels_[0] : "");
    if (column.generated || column.auto_increment) definition_.is_fill_known = false;
    if (!fill) return;
    const bool is_verbatim = is_quoted_ || !has_default_;
    definition_.is_fill_known &= is_number || (is_text && is_verbatim && !fill->ends_with(' ')) ||
                                 (base_.starts_with("date") && is_quoted_) ||
                                 (IsLabelled() && is_verbatim && std::ranges::contains(labels_, *fill));
  }

  Tokens& tokens_;
  const Surroundings& surroundings_;
  Definition definition_;
  std::string base_;
  std::vector<int64_t> numbers_;
  Strings labels_;
  std::string collation_;
  bool is_unsigned_ = false;
  bool is_zerofill_ = false;
  bool has_default_ = false;
  bool is_quoted_ = false;
};

}  // namespace

std::string BaseOf(const std::string& native_type) { return native_type.substr(0, native_type.find_first_of("( ")); }

Strings LabelsOf(const std::string& native_type) {
  Strings labels;
  for (Tokens tokens(native_type, {}); !tokens.done();) {
    if (Token token = tokens.Take(); token.kind == Kind::kString) labels.push_back(std::move(token.text));
  }
  return labels;
}

int LoggedTypeOf(const std::string& base) { return Bases().contains(base) ? Bases().at(base).logged : -1; }

bool TakeCollation(Tokens& tokens, std::string& collation) {
  const bool is_charset = tokens.TakeAll("character set") || tokens.TakeAll("char set") || tokens.TakeIf("charset");
  if (!is_charset && !tokens.TakeIf("collate")) return false;
  tokens.TakeIf("=");
  const auto is_plain = [](char c) { return IsDigit(c) || c == '_' || (c >= 'a' && c <= 'z'); };
  const std::string name = Lower(tokens.Peek().text);
  if (name == "default" || !std::ranges::all_of(name, is_plain)) tokens.Refuse();
  tokens.Take();
  // MariaDB has collations whose names leave out the character set.
  collation = name.starts_with("uca") ? collation.substr(0, collation.find('_')) + "_" + name : name;
  return true;
}

Definition ParseDefinition(Tokens& tokens, const Surroundings& surroundings) {
  return DefinitionParser(tokens, surroundings).Parse();
}

}  // namespace culvert::mysql
