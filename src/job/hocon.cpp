#include "job/hocon.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <set>
#include <span>

#include "base/formatted.h"
#include "job/hocon_syntax.h"

namespace culvert {
namespace {

using hocon::Field;
using hocon::Part;
using MaybeNode = std::optional<ConfigNode>;

/// Limits on what references, and blocks with very many keys, may cost: about a second, and 200 MB.
constexpr size_t kMaxResolvedBytes = 4 * hocon::kMaxBytes + hocon::kMaxValues * sizeof(ConfigNode);
constexpr size_t kMaxKeyComparisons = 100'000'000;

class Resolver {
 public:
  Resolver(const std::vector<Field>& root, const Variables& variables, bool unique_keys, Diagnostics& diagnostics)
      : root_(root), variables_(variables), unique_keys_(unique_keys), diagnostics_(diagnostics) {}

  ConfigNode Object(const std::vector<Field>& fields, const Location& where) {
    ConfigNode object = ConfigNode::Object(where);
    for (const auto& field : fields) {
      const bool is_section =
          &fields == &root_ && (field.key == "source" || field.key == "transform" || field.key == "sink");
      Compare(object.children.size(), field.where);
      if ((unique_keys_ || is_section) && std::ranges::contains(object.children, field.key, &ConfigNode::key)) {
        (unique_keys_ ? diagnostics_.errors : diagnostics_.warnings)
            .emplace_back(Code::kJob, Formatted("this '{}' replaces an earlier one", field.key), "keep only one",
                          field.where);
      }
      if (!is_section || field.appends) {
        Assign(field, object);
      } else if (MaybeNode section = Section(field)) {
        object.Set(field.key, std::move(*section));
      }
    }
    return object;
  }

 private:
  void Compare(size_t keys, const Location& where) {
    key_comparisons_ += keys;
    if (key_comparisons_ > kMaxKeyComparisons)
      throw Error(Code::kJob, "this job is too large: its blocks have too many keys or references", "", where);
  }

  /// ConfigNode::Merge, within the limits.
  void Merge(const std::string& key, ConfigNode value, ConfigNode& object) {
    Compare(object.children.size(), value.where);
    const auto found = std::ranges::find(object.children, key, &ConfigNode::key);
    if (found == object.children.end() || !found->is_object() || !value.is_object()) {
      object.Set(key, std::move(value));
      return;
    }
    for (auto& member : value.children) {
      const std::string member_key = member.key;
      Merge(member_key, std::move(member), *found);
    }
  }

  static bool IsOneObject(const Field& field) {
    return field.value.size() == 1 && field.value[0].kind == Part::Kind::kObject;
  }

  static ConfigNode AsPlugin(ConfigNode block, const std::string& name, const Location& where) {
    if (block.is_object() && block.Find("plugin_name") == nullptr)
      block.Set("plugin_name", ConfigNode::String(name, where));
    return block;
  }

  /// Blocks become a list, however they are joined or referred to. Those written out may repeat a plugin's name.
  MaybeNode Section(const Field& section) {
    const auto is_written_block = [](const Part& part) {
      return part.kind == Part::Kind::kObject || part.kind == Part::Kind::kSpace;
    };
    ConfigNode list = ConfigNode::List(section.where);
    if (std::ranges::all_of(section.value, is_written_block)) {
      for (const auto& field : section.value | std::views::transform(&Part::fields) | std::views::join) {
        list.children.push_back(
            AsPlugin(Resolve(field).value_or(ConfigNode::Object(field.where)), field.key, field.where));
      }
      return list;
    }
    MaybeNode value = Resolve(section);
    if (!value || !value->is_object()) return value;
    for (const auto& member : value->children) list.children.push_back(AsPlugin(member, member.key, member.where));
    return list;
  }

  void Assign(const Field& field, ConfigNode& object) {
    MaybeNode value = Resolve(field);
    if (!value) return;
    if (!field.appends) {
      Merge(field.key, std::move(*value), object);
      return;
    }
    if (object.Find(field.key) == nullptr) object.Set(field.key, ConfigNode::List(field.where));
    ConfigNode& list = *std::ranges::find(object.children, field.key, &ConfigNode::key);
    if (!list.is_list()) throw value->Mistake(Formatted("'+=' needs '{}' to be a list", field.key));
    list.children.push_back(std::move(*value));
  }

  MaybeNode Resolve(const Field& field) {
    const bool is_outermost = active_.insert(&field).second;
    MaybeNode value = Concatenate(field.value);
    if (is_outermost) active_.erase(&field);
    if (value) value->where = field.where;
    return value;
  }

  MaybeNode Concatenate(const hocon::Value& parts) {
    MaybeNode joined;
    std::string space;
    for (const auto& part : parts) {
      if (part.kind == Part::Kind::kSpace) space += part.text;
      if (++depth_ > 3 * hocon::kMaxDepth) throw Error(Code::kJob, "references are nested too deeply", "", part.where);
      MaybeNode next = part.kind == Part::Kind::kSpace ? std::nullopt : Evaluate(part);
      --depth_;
      if (!next) continue;
      if (joined) {
        Append(std::move(*next), space, *joined);
      } else {
        joined = std::move(next);
      }
      space.clear();
    }
    return joined;
  }

  void Append(ConfigNode next, const std::string& space, ConfigNode& joined) {
    joined.from_variable |= next.from_variable;
    if (joined.is_list() != next.is_list() || joined.is_object() != next.is_object()) {
      throw next.Mistake("a list or block cannot be joined to this value", "is a '=', comma or quote missing?");
    }
    if (joined.is_list()) {
      joined.children.append_range(std::views::as_rvalue(next.children));
    } else if (joined.is_object()) {
      for (const auto& member : next.children) Merge(member.key, member, joined);
    } else {
      if (joined.is_null()) joined.text = "null";
      joined.text += space + next.ToText();
      joined.kind = ConfigNode::Kind::kString;
    }
  }

  void Spend(size_t text_bytes, const Location& where) {
    spent_bytes_ += sizeof(ConfigNode) + text_bytes;
    if (spent_bytes_ > kMaxResolvedBytes) throw Error(Code::kJob, "references make this job too large", "", where);
  }

  MaybeNode Evaluate(const Part& part) {
    Spend(part.text.size(), part.where);
    switch (part.kind) {
      case Part::Kind::kQuoted: {
        ConfigNode text = ConfigNode::String(part.text, part.where);
        if (part.is_verbatim) text.text_line = part.where.line;
        return text;
      }
      case Part::Kind::kUnquoted:
        return ConfigNode::Unquoted(part.text, part.where);
      case Part::Kind::kObject:
        return Object(part.fields, part.where);
      case Part::Kind::kList: {
        ConfigNode list = ConfigNode::List(part.where);
        for (const auto& item : part.items) {
          if (MaybeNode value = Concatenate(item)) list.children.push_back(std::move(*value));
        }
        return list;
      }
      default:
        return Reference(part);
    }
  }

  MaybeNode Reference(const Part& part) {
    const Strings path = hocon::SplitPath(part.text);
    if (std::ssize(path) > hocon::kMaxDepth)
      throw Error(Code::kJob, "this reference is nested too deeply", "", part.where);
    if (MaybeNode found = Lookup(root_, path)) return found;
    MaybeNode value;
    if (const char* text = std::getenv(part.text.c_str())) {
      value = ConfigNode::String(text, part.where);
    } else if (const auto given = variables_.find(part.text); given != variables_.end()) {
      value = FromArgument(given->second, part.where);
    } else if (part.kind == Part::Kind::kReference) {
      throw Error(Code::kJob, Formatted("variable '{}' is not set", part.text),
                  Formatted("pass -i {}=VALUE, or put a placeholder in double quotes", part.text), part.where);
    }
    if (!value) return value;
    value->from_variable = true;
    Spend(value->text.size() + value->children.size() * sizeof(ConfigNode), part.where);
    return value;
  }

  static ConfigNode FromArgument(const std::string& text, const Location& where) {
    if (!text.starts_with('[') || !text.ends_with(']')) return ConfigNode::String(text, where);
    ConfigNode list = ConfigNode::List(where);
    for (const auto item : std::views::split(std::string_view(text).substr(1, text.size() - 2), ',')) {
      list.children.push_back(ConfigNode::String(std::string(std::string_view(item)), where));
    }
    return list;
  }

  /// A field that refers to itself sees only the definitions before it.
  MaybeNode Lookup(const std::vector<Field>& fields, std::span<const std::string> path) {
    ConfigNode holder = ConfigNode::Object();
    if (!fields.empty()) Compare(fields.size(), fields[0].where);
    for (const auto& field : fields) {
      if (field.key != path[0]) continue;
      if (path.size() > 1 && IsOneObject(field)) {
        MaybeNode inner = Lookup(field.value[0].fields, path.subspan(1));
        if (inner) Merge(path[0], Wrap(std::move(*inner), path.subspan(1)), holder);
      } else if (active_.contains(&field)) {
        break;
      } else {
        Assign(field, holder);
      }
    }
    const ConfigNode* node = &holder;
    for (const auto& key : path) node = node != nullptr ? node->Find(key) : nullptr;
    return node != nullptr ? MaybeNode(*node) : std::nullopt;
  }

  static ConfigNode Wrap(ConfigNode value, std::span<const std::string> path) {
    if (path.empty()) return value;
    ConfigNode object = ConfigNode::Object();
    object.Set(path[0], Wrap(std::move(value), path.subspan(1)));
    return object;
  }

  const std::vector<Field>& root_;
  const Variables& variables_;
  bool unique_keys_;
  Diagnostics& diagnostics_;
  std::set<const Field*> active_;
  size_t spent_bytes_ = 0;
  size_t key_comparisons_ = 0;
  int depth_ = 0;
};

}  // namespace

ConfigNode ParseHocon(std::string_view text, const std::string& file, const Variables& variables, bool unique_keys,
                      Diagnostics& diagnostics) {
  const std::vector<Field> root = hocon::ParseSyntax(text, file, diagnostics);
  return Resolver(root, variables, unique_keys, diagnostics).Object(root, {file, 1, 1});
}

}  // namespace culvert
