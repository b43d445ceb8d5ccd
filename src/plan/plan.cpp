#include "plan/plan.h"

#include <algorithm>
#include <format>

#include "api/declared_schema.h"

namespace culvert {
namespace {

constexpr Option kParallelism{.key = "parallelism",
                              .type = OptionType::kInteger,
                              .help = "Readers or writers of this plugin, instead of the job's.",
                              .role = OptionRole::kTuning,
                              .min = 1,
                              .max = 256};
constexpr Option kKey{
    .key = "key", .type = OptionType::kList, .help = "Columns that identify a row, instead of the source's own key."};
constexpr Option kExcludeColumns{
    .key = "exclude_columns", .type = OptionType::kList, .help = "Columns not to read; `*` is allowed."};
constexpr Option kInputs{.key = "plugin_input",
                         .type = OptionType::kList,
                         .help = "The sources that feed this sink.",
                         .aliases = "source_table_name"};
constexpr Option kColumnMap{
    .key = "column_map", .type = OptionType::kMap, .help = "New names for columns, by old name."};

template <typename Product>
const Plugin<Product>& FindPlugin(const std::vector<Plugin<Product>>& plugins, const PluginSpec& spec,
                                  std::string_view role) {
  Strings names;
  for (const auto& plugin : plugins) {
    if (plugin.IsCalled(spec.type)) return plugin;
    names.push_back(plugin.name);
  }
  throw spec.options.Mistake(std::format("there is no {} called '{}'", role, Excerpt(spec.type)),
                             DidYouMean(spec.type, names, std::format("the {}s are {}", role, Join(names, ", "))));
}

/// What a block says under an option's key or alias, whether or not the rest of the block is right.
const ConfigNode* Peek(const PluginSpec& spec, const Option& option) {
  const ConfigNode* node = spec.options.Find(option.key);
  return node != nullptr ? node : spec.options.Find(option.aliases);
}

class Planner {
 public:
  Planner(const JobSpec& job, const Registry& registry, Diagnostics& diagnostics)
      : job_(job), registry_(registry), diagnostics_(diagnostics) {}

  Plan Make() {
    plan_.settings = Settings::From(job_, diagnostics_);
    if (job_.sources.empty()) diagnostics_.errors.emplace_back(Code::kJob, "this job has no source", "", job_.where);
    if (job_.sinks.empty()) diagnostics_.errors.emplace_back(Code::kJob, "this job has no sink", "", job_.where);
    for (const auto& spec : job_.sources) AddSource(spec);
    for (const auto& spec : job_.transforms) {
      diagnostics_.errors.push_back(spec.options.Mistake(
          std::format("there is no transform called '{}'", Excerpt(spec.type)),
          "rows go unchanged from sources to sinks; use a source's query or exclude_columns, or a sink's column_map"));
    }
    for (const auto& spec : job_.sinks) AddSink(spec);
    if (job_.transforms.empty() && !job_.sources.empty() && !job_.sinks.empty()) Wire();
    const std::string& name = plan_.settings.name;
    plan_.identity = StableHash((name.empty() ? job_.origin : "name\n" + name) + variables_);
    plan_.fingerprint = StableHash(std::format("{}{}", plan_.settings.streaming, options_));
    return std::move(plan_);
  }

 private:
  /// Calls `fill(plugin, options)` if the block's options are right.
  template <typename Product, typename Fill>
  void Configure(const PluginSpec& spec, const std::vector<Plugin<Product>>& plugins, std::string_view role,
                 const OptionTable& common, const Fill& fill) {
    diagnostics_.Try(spec.options.where, [&] {
      const Plugin<Product>& plugin = FindPlugin(plugins, spec, role);
      const size_t errors_before = diagnostics_.errors.size();
      const Options options(spec.options, plugin.options + common, diagnostics_,
                            job_.dialect == JobSpec::Dialect::kCulvert);
      if (diagnostics_.errors.size() > errors_before) return;
      options_ += plugin.name + options.Fingerprint();
      variables_ += options.VariablesFingerprint();
      fill(plugin, options);
    });
  }

  void AddSource(const PluginSpec& spec) {
    SourceNode& node = plan_.sources.emplace_back();
    Configure(spec, registry_.sources, "source", CommonSourceOptions(),
              [&](const auto& plugin, const Options& options) {
                node = {.plugin = plugin.name,
                        .source = plugin.make(options),
                        .parallelism = options.Has(kParallelism) ? static_cast<int>(options.Integer(kParallelism))
                                                                 : plan_.settings.parallelism,
                        .key = options.List(kKey),
                        .excluded_columns = options.List(kExcludeColumns)};
                plan_.settings.streaming |= node.source->span() == Span::kEndless;
              });
  }

  void AddSink(const PluginSpec& spec) {
    SinkNode& node = plan_.sinks.emplace_back();
    Configure(spec, registry_.sinks, "sink", CommonSinkOptions(), [&](const auto& plugin, const Options& options) {
      node = {.plugin = plugin.name,
              .sink = plugin.make(options),
              .parallelism = static_cast<int>(options.Integer(kParallelism)),
              .column_map = options.Map(kColumnMap)};
      if (plan_.settings.streaming && node.sink->traits().single_pass) {
        throw Error(Code::kJob, "a streaming job cannot write to a single file",
                    "name a folder, with a '/' at its end");
      }
    });
  }

  /// A sink that names no input takes the only source, or in a Mole pipeline all of them.
  std::vector<size_t> InputsOf(const PluginSpec& sink, const Strings& outputs) {
    const ConfigNode* named = Peek(sink, kInputs);
    if (named == nullptr && outputs.size() > 1 && job_.dialect == JobSpec::Dialect::kSeaTunnel) {
      throw sink.options.Mistake("this job has several sources, so each sink must name its input",
                                 "set plugin_output on the sources and plugin_input here");
    }
    if (named == nullptr) return std::views::iota(size_t{0}, outputs.size()) | std::ranges::to<std::vector>();
    std::vector<size_t> inputs;
    for (const auto& name : ToStrings(*named)) {
      const auto found = std::ranges::find(outputs, name);
      if (found == outputs.end()) {
        const Error unknown = named->Mistake(std::format("no source is called '{}'", name),
                                             DidYouMean(name, outputs, "name one with plugin_output"));
        if (outputs.size() > 1 || job_.sinks.size() > 1) throw Error(unknown);
        diagnostics_.warnings.push_back(unknown);  // SeaTunnel lets a simple job get its names wrong
        return {0};
      }
      if (std::ranges::contains(inputs, found - outputs.begin()))
        throw named->Mistake(std::format("'{}' is named twice", name));
      inputs.push_back(found - outputs.begin());
    }
    if (inputs.empty()) throw named->Mistake("this sink names no input");
    return inputs;
  }

  void Wire() {
    const size_t errors_before = diagnostics_.errors.size();
    Strings outputs;
    for (const auto& spec : job_.sources) {
      const ConfigNode* name = Peek(spec, kOutputNameOption);
      if (name != nullptr && std::ranges::contains(outputs, name->text)) {
        diagnostics_.errors.push_back(name->Mistake(std::format("two sources are called '{}'", name->text)));
      }
      outputs.push_back(name != nullptr ? name->text : "");
    }
    std::vector<bool> is_read(outputs.size());
    for (size_t i = 0; i < job_.sinks.size(); ++i) {
      SinkNode& sink = plan_.sinks[i];
      diagnostics_.Try(job_.sinks[i].options.where, [&] { sink.inputs = InputsOf(job_.sinks[i], outputs); });
      const bool follows_inputs = sink.parallelism == 0;
      for (const size_t input : sink.inputs) {
        is_read[input] = true;
        if (follows_inputs) sink.parallelism = std::max(sink.parallelism, plan_.sources[input].parallelism);
      }
    }
    if (diagnostics_.errors.size() > errors_before) return;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!is_read[i])
        diagnostics_.errors.push_back(job_.sources[i].options.Mistake(
            "no sink reads this source", "name it in a sink's plugin_input, or remove it"));
    }
  }

  const JobSpec& job_;
  const Registry& registry_;
  Diagnostics& diagnostics_;
  Plan plan_;
  std::string options_;
  std::string variables_;
};

}  // namespace

bool Plan::IsSinglePass() const {
  return std::ranges::any_of(sinks, [](const SinkNode& node) { return node.sink->traits().single_pass; });
}

const OptionTable& CommonSourceOptions() {
  static const OptionTable table{kOutputNameOption, kParallelism, kKey, kExcludeColumns};
  return table;
}

const OptionTable& CommonSinkOptions() {
  static const OptionTable table =
      OptionTable{kInputs, kParallelism, kColumnMap} + IgnoredOptions("multi_table_sink_replica");
  return table;
}

Plan MakePlan(const JobSpec& job, const Registry& registry, Diagnostics& diagnostics) {
  return Planner(job, registry, diagnostics).Make();
}

}  // namespace culvert
