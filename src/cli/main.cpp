#include <unistd.h>

#include <cmath>
#include <csignal>
#include <print>

#include "base/abandonable.h"
#include "base/installation.h"
#include "base/log.h"
#include "base/url.h"
#include "cli/commands.h"
#include "cli/copy_flags.h"
#include "cli/engine_flags.h"
#include "cli/rejects.h"
#include "cli/seatunnel_flags.h"
#include "cli/self_description.h"
#include "cli/server_flags.h"
#include "cli/verify.h"
#include "cluster/job_jar.h"
#include "job/encryption.h"
#include "job/yaml.h"

namespace culvert::cli {
namespace {

struct Arguments {
  CopyRequest copy;
  bool print_job = false;
  Strings files;
  Strings merged_files;
  Strings variables;
  Overrides overrides;
  RunOptions run;
  Outlets outlets{.observers = {.version = Version()}};
  std::string log_level = "info";
  std::string log_format = "text";
  std::string jar_file;
  bool strict = false;
  bool connect = false;
  int64_t preview_rows = 10;
  std::string plugin;
  Strings plugin_folders;
  std::string shell;
  SeaTunnelFlags seatunnel;
  verify::Request verify;
  std::string rejects_action;
  bool overwrites = false;
  ServeFlags serve;
  JobsRequest jobs;
  std::string secrets_action;
  std::string secrets_file;
};

void AddJobFlags(CLI::App& command, Arguments& arguments) {
  AddRepeatable(command, "-i,--variable", arguments.variables, "Set a variable of the job")->type_name("K=V");
}

void AddLogFlags(CLI::App& command, Arguments& arguments) {
  command.add_option("--log-level", arguments.log_level, "The least that is logged")
      ->transform(CLI::IsMember({"debug", "info", "warn", "warning", "error"}, CLI::ignore_case));
  command.add_option("--log-format", arguments.log_format, "How it is logged")->check(CLI::IsMember({"text", "json"}));
}

void AddStateFlag(CLI::App& command, Arguments& arguments) {
  command
      .add_option("--state-dir", arguments.run.state_folder,
                  "Where checkpoints and rejects are kept (default .culvert); may be s3://")
      ->type_name("DIR");
}

/// For every command that reads jobs.
void AddPluginFlags(CLI::App& app, Arguments& arguments) {
  std::vector<CLI::App*> commands{&app};
  for (const char* name : {"copy", "run", "check", "preview", "verify", "rejects", "serve", "plugins"})
    commands.push_back(app.get_subcommand(name));
  for (CLI::App* command : commands)
    AddRepeatable(*command, "--plugin-dir", arguments.plugin_folders, "Load the plugins in this folder")
        ->type_name("DIR");
}

void AddObserverFlags(CLI::App& command, Arguments& arguments) {
  Observers::Setup& setup = arguments.outlets.observers;
  command.add_option("--alerts", setup.alerts_file, "Send alerts as this YAML file says")->type_name("FILE");
  command
      .add_option("--lineage", setup.lineage, "Send OpenLineage events to this URL or file (default OPENLINEAGE_URL)")
      ->type_name("TO");
}

void AddRunFlags(CLI::App& command, Arguments& arguments, const char* name_flag = "--name") {
  command.add_option("--parallelism", arguments.overrides.parallelism, "Readers for each source")->type_name("N");
  command.add_option("--memory", arguments.overrides.memory, "Budget for rows in flight (default 128MB)")
      ->type_name("SIZE");
  command.add_option(name_flag, arguments.overrides.name, "Name of the job and its state");
  command
      .add_option("--max-rejects", arguments.overrides.max_rejects, "Set aside up to N bad rows instead of stopping")
      ->type_name("N");
  command.add_option("--rejects-to", arguments.overrides.rejects_sink, "Also write those to this database or folder")
      ->type_name("TO");
  command
      .add_option("--run-id", arguments.overrides.run_id, "Resume this run and no other; do nothing if it has finished")
      ->check([](const std::string& id) { return id.empty() ? "the id is empty" : ""; })
      ->type_name("ID");
  command.add_flag("--keep-going", arguments.overrides.keeps_going, "Finish the other tables when one fails");
  AddStateFlag(command, arguments);
  command.add_option("--report", arguments.outlets.report_file, "Write the outcome as JSON")->type_name("FILE");
  command.add_flag("--fresh", arguments.run.fresh, "Clear an unfinished run and start anew")
      ->excludes(command.add_flag("--resume", arguments.run.resume,
                                  "Go on with an unfinished run even where starting over is safe"));
  command.add_flag("--forget", arguments.run.forget, "Like --fresh, and forget cursors and copied files too")
      ->excludes("--resume");
  AddRepeatable(command, "--resnapshot", arguments.run.resnapshot,
                "Copy a followed table again, or under --keep-going an unfinished one anew; repeatable, * allowed")
      ->type_name("TABLE");
  command
      .add_flag("--retire", arguments.run.retire,
                "End a stopped stream for good: drop its replication slot, advance sequences, clear its state")
      ->excludes("--fresh");
  command.add_option("--metrics-listen", arguments.outlets.metrics_address, "Serve /metrics for Prometheus there")
      ->type_name("HOST:PORT");
  command
      .add_option("--metrics-file", arguments.outlets.metrics_file,
                  "Keep the metrics in this file, for a textfile collector")
      ->type_name("FILE");
  command.add_option("--trace", arguments.overrides.trace_key, "Log each step that such a row passes")
      ->type_name("COLUMN=VALUE");
  AddEngineFlags(command, arguments.outlets.engine);
  AddObserverFlags(command, arguments);
  AddLogFlags(command, arguments);
}

CLI::App* AddCopy(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("copy", "Copy tables or files in one line");
  AddCopyFlags(command, arguments.copy);
  command.add_flag("--print-job", arguments.print_job, "Print the equivalent job file instead of running it");
  AddRunFlags(command, arguments);
  return &command;
}

CLI::App* AddFileCommand(CLI::App& app, const char* name, const char* help, Arguments& arguments) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("JOB", arguments.files, "SeaTunnel's HOCON, JSON or SQL, or Mole's YAML")->required();
  AddJobFlags(*command, arguments);
  return command;
}

/// The arguments of a command that takes a job file, or those of a copy.
void AddJobOrCopy(CLI::App& command, Arguments& arguments) {
  AddCopyFlags(command, arguments.copy);
  command.get_option("FROM")->description("A job file; or with TO, as for copy");
  command.get_option("TO")->required(false)->description("A database URL, a file, a folder or a glob");
  AddJobFlags(command, arguments);
}

CLI::App* AddRejects(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("rejects", "List, replay or clear the rows that a job has set aside");
  command.add_option("ACTION", arguments.rejects_action)->required()->check(CLI::IsMember({"list", "replay", "clear"}));
  AddJobOrCopy(command, arguments);
  command.add_flag("--overwrite", arguments.overwrites, "Replay rows over those with their keys, even newer ones");
  command.add_option("--name", arguments.overrides.name, "The name that the job was run with");
  command.add_option("--max-rejects", arguments.overrides.max_rejects)
      ->group("");  // so that a copy's line can be reused
  AddStateFlag(command, arguments);
  AddLogFlags(command, arguments);
  return &command;
}

CLI::App* AddVerify(CLI::App& app, Arguments& arguments) {
  constexpr double kLongestLag = 86'400;
  CLI::App& command = *app.add_subcommand("verify", "Compare two ends, or a job's sources and targets, by content");
  verify::Request& request = arguments.verify;
  AddJobOrCopy(command, arguments);
  for (const char* flag :
       {"--mode", "--allow-empty", "--replace-where", "--atomic", "--overlap", "--cursor", "--new-files"})
    command.remove_option(command.get_option(flag));
  AddRepeatable(command, "--ignore-column", request.ignored_columns, "A column not to compare; repeatable, * allowed");
  command.add_flag("--repair", request.repairs, "Make a keyed table equal to its source");
  command.add_option("--limit", request.most_examples, "Differences to print for each table (default 100)")
      ->type_name("N");
  const auto set_lag = [&request](double seconds) { request.lag = Milliseconds(std::llround(seconds * 1000)); };
  command.add_option_function<double>("--lag", set_lag, "Look at a difference again after so long")
      ->check(CLI::Range(0.0, kLongestLag))
      ->type_name("SECONDS");
  command.add_option("--parallelism", arguments.overrides.parallelism, "Readers for each side")->type_name("N");
  command.add_option("--memory", arguments.overrides.memory, "Budget for rows (default 128MB)")->type_name("SIZE");
  command.add_option("--max-rejects", arguments.overrides.max_rejects, "Pass over up to N bad rows of the source")
      ->type_name("N");
  command.add_option("--report", arguments.outlets.report_file, "Write the outcome as JSON")->type_name("FILE");
  AddLogFlags(command, arguments);
  return &command;
}

CLI::App* AddSecrets(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("secrets", "Print a new key, or a job file encrypted or decrypted with CULVERT_KEY");
  command.add_option("ACTION", arguments.secrets_action)
      ->required()
      ->check(CLI::IsMember({"new-key", "encrypt", "decrypt"}));
  command.add_option("JOB", arguments.secrets_file, "A job file, or one of alerts");
  return &command;
}

ExitCode PrintSecret(const std::string& action, const std::string& path) {
  if (action != "new-key" && path.empty()) throw Error(Code::kJob, Formatted("`secrets {}` needs a file", action));
  const std::string text = action == "new-key"   ? NewEncryptionKey() + "\n"
                           : action == "encrypt" ? Encrypt(JobFile::Read(path).PlainText())
                                                 : Decrypt(JobFile::Read(path).text);
  WriteFully(STDOUT_FILENO, text, "standard output");
  return kDone;
}

ExitCode PrintJob(const Arguments& arguments) {
  ConfigNode root = CopyToJobFile(arguments.copy);
  ConfigNode& pipeline = root.children.front();
  ConfigNode env = ConfigNode::Object();
  Overrides given = arguments.overrides;
  if (arguments.copy.follow && given.max_rejects.empty()) given.max_rejects = "0";  // as a file it would go on
  for (const auto& setting : given.Settings()) env.Set(setting.key, ConfigNode::String(setting.value));
  if (!env.children.empty()) pipeline.Set("env", env);
  std::print("{}", ToYaml(root));
  return kDone;
}

std::vector<JobLoader> FileLoaders(const Arguments& arguments) {
  const Variables variables = ParseVariables(arguments.variables);
  std::vector<Strings> groups;
  for (const auto& file : arguments.files) groups.push_back({file});
  if (groups.empty()) groups.push_back(arguments.merged_files);
  std::vector<JobLoader> loaders;
  loaders.reserve(groups.size());
  for (const auto& files : groups)
    loaders.emplace_back([=](Diagnostics& diagnostics) { return LoadJobs(files, variables, diagnostics); });
  return loaders;
}

std::vector<JobLoader> CopyLoaders(const Arguments& arguments) {
  return {[&](Diagnostics& diagnostics) { return std::vector{CopyToJob(arguments.copy, diagnostics)}; }};
}

std::vector<JobLoader> JobOrCopyLoaders(const CLI::App& command, Arguments& arguments) {
  const bool is_job = arguments.copy.to.empty();
  if (is_job && LooksLikeUrl(arguments.copy.from))
    throw Error(Code::kJob, command.get_name() + " needs a job file, or FROM and TO");
  for (const char* flag : {"--table", "--exclude-table", "--query", "--to-table", "--key", "--map", "--exclude-column",
                           "--from-option", "--to-option", "--format"}) {
    if (is_job && command.count(flag) > 0)
      throw Error(Code::kJob, Formatted("{} goes with FROM and TO", flag), "a job file says that itself");
  }
  if (is_job) arguments.files = {arguments.copy.from};
  return is_job ? FileLoaders(arguments) : CopyLoaders(arguments);
}

ExitCode RunAsSeaTunnel(const CLI::App& app, Arguments& arguments) {
  const SeaTunnelFlags& flags = arguments.seatunnel;
  if (flags.check) return Check(FileLoaders(arguments), /*strict=*/false, /*connect=*/false, arguments.outlets.engine);
  if (flags.encrypt || flags.decrypt) {
    std::print("{}", RecodeCredentials(JobFile::Read(arguments.merged_files.front()),
                                       ParseVariables(arguments.variables), flags.encrypt));
    return kDone;
  }
  const ClusterRequest& cluster = flags.cluster;
  if (EqualsIgnoreCase(flags.master, "cluster")) {
    for (const CLI::Option* given : app.parse_order()) {
      const Strings passed_on{"--config", "--variable", "--name", "--log-level", "--log-format"};
      if (given->get_group() == app.get_option("--config")->get_group() &&
          !std::ranges::contains(passed_on, given->get_name()))
        throw Error(Code::kJob, given->get_name() + " is for a job that runs here",
                    "put it in the job's env, or give it to `culvert serve`");
    }
    if (arguments.merged_files.size() > 1)
      throw Error(Code::kJob, "a server takes one file for a job", "merge them, or run with -m local");
    return SubmitToCluster(cluster, arguments.merged_files.front(), arguments.variables, arguments.overrides.name);
  }
  arguments.overrides.job_id = cluster.restore_id.empty() ? cluster.job_id : cluster.restore_id;
  arguments.run.must_resume = !cluster.restore_id.empty();
  arguments.run.resume |= arguments.run.must_resume;
  return Run(FileLoaders(arguments), arguments.overrides, arguments.run, arguments.outlets);
}

void ApplyCommonFlags(Arguments& arguments) {
  const std::map<std::string, LogLevel> levels = {{"debug", LogLevel::kDebug},
                                                  {"info", LogLevel::kInfo},
                                                  {"warn", LogLevel::kWarning},
                                                  {"warning", LogLevel::kWarning},
                                                  {"error", LogLevel::kError}};
  for (const auto& folder : arguments.plugin_folders) AddPluginFolder(folder);
  arguments.outlets.log_level = levels.at(arguments.log_level);
  ConfigureLog(arguments.outlets.log_level, arguments.log_format == "json");
}

/// The parser quotes arguments that it does not understand, and one may be a URL with a password.
std::string WithoutCredentials(const std::string& message) {
  return Join(SplitTrimmed(message, ' '), " ", [](const std::string& word) {
    return word.contains("://") ? word.substr(0, word.find("://")) + "://…" : word;
  });
}

int Main(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Moves and transforms tables between databases and files, exactly once.", "culvert");
  app.set_version_flag("--version", Formatted("culvert {}", Version()));
  app.require_subcommand(0, 1);
  AddRepeatable(app, "-c,--config", arguments.merged_files,
                "Run a job file; several of Mole's merge, later over earlier");
  AddJobFlags(app, arguments);
  AddRunFlags(app, arguments, "-n,--name");
  AddSeaTunnelFlags(app, arguments.seatunnel);
  const CLI::App* copy = AddCopy(app, arguments);
  CLI::App* run = AddFileCommand(app, "run", "Run job files, all at once", arguments);
  AddRunFlags(*run, arguments);
  CLI::App* check = AddFileCommand(app, "check", "List every mistake in job files, without connecting", arguments);
  check->add_flag("--strict", arguments.strict, "Make warnings errors");
  check->add_flag("--connect", arguments.connect, "Also try access, and print the DDL and each sink's guarantee");
  AddEngineFlags(*check, arguments.outlets.engine);
  AddLogFlags(*check, arguments);
  CLI::App* preview = AddFileCommand(app, "preview", "Print the first rows as each sink would get them", arguments);
  preview->add_option("-n", arguments.preview_rows, "Rows of each table (default 10)")->check(CLI::NonNegativeNumber);
  AddLogFlags(*preview, arguments);
  const CLI::App* verify = AddVerify(app, arguments);
  const CLI::App* rejects = AddRejects(app, arguments);
  CLI::App* serve = AddServe(app, arguments.serve);
  serve
      ->add_option("--state-dir", arguments.run.state_folder,
                   "Where jobs, history and checkpoints are kept (default .culvert)")
      ->type_name("DIR");
  AddObserverFlags(*serve, arguments);
  AddLogFlags(*serve, arguments);
  const CLI::App* jobs = AddJobs(app, arguments.jobs);
  const CLI::App* secrets = AddSecrets(app, arguments);
  CLI::App* plugins = app.add_subcommand("plugins", "List the plugins, or one's options");
  plugins->add_option("NAME", arguments.plugin, "A plugin, or env for the settings of a job");
  CLI::App* completion = app.add_subcommand("completion", "Print the script that completes culvert's words in a shell");
  completion->add_option("SHELL", arguments.shell)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  const CLI::App* manual = app.add_subcommand("man", "Print the man page");
  AddPluginFlags(app, arguments);
  CLI::App* jar = app.add_subcommand("spark-jar", "Write the jar that gives Spark programs format(\"culvert\")");
  jar->add_option("FILE", arguments.jar_file)->required();
  Strings words(argv + 1, argv + argc);
  arguments.outlets.engine.flags = TakeClusterFlags(app, words);
  try {
    app.parse(LongFormsReversed(words));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    throw Error(Code::kJob, WithoutCredentials(error.what()), "see `culvert --help` and `culvert COMMAND --help`");
  }
  ApplyCommonFlags(arguments);
  if (completion->parsed() || manual->parsed()) {
    std::print("{}", manual->parsed() ? ManPage(app) : Completion(app, arguments.shell));
    return kDone;
  }
  if (copy->parsed()) {
    if (arguments.print_job) return PrintJob(arguments);
    return Run(CopyLoaders(arguments), arguments.overrides, arguments.run, arguments.outlets);
  }
  if (verify->parsed())
    return Verify(JobOrCopyLoaders(*verify, arguments), arguments.overrides, arguments.verify,
                  arguments.outlets.report_file);
  if (rejects->parsed()) {
    return HandleRejects(arguments.rejects_action, JobOrCopyLoaders(*rejects, arguments), arguments.overrides,
                         arguments.run, arguments.overwrites);
  }
  if (jar->parsed()) {
    std::filesystem::copy_file(cluster::JobJar("spark"), arguments.jar_file,
                               std::filesystem::copy_options::overwrite_existing);
    return kDone;
  }
  if (plugins->parsed()) return ShowPlugins(arguments.plugin);
  if (check->parsed())
    return Check(FileLoaders(arguments), arguments.strict, arguments.connect, arguments.outlets.engine);
  if (preview->parsed()) return ShowPreview(FileLoaders(arguments), arguments.preview_rows);
  if (run->parsed()) return Run(FileLoaders(arguments), arguments.overrides, arguments.run, arguments.outlets);
  if (serve->parsed()) {
    server::Serve(arguments.serve.Checked(arguments.run.state_folder, arguments.outlets.observers), AllPlugins(),
                  StopOnSignals());
    return kDone;
  }
  if (jobs->parsed()) return AskAboutJobs(arguments.jobs);
  if (secrets->parsed()) return PrintSecret(arguments.secrets_action, arguments.secrets_file);
  if (arguments.seatunnel.cluster.is_question()) return AskCluster(arguments.seatunnel.cluster);
  if (!arguments.merged_files.empty()) return RunAsSeaTunnel(app, arguments);
  std::print(stderr, "{}", app.help());
  return kBadJob;
}

/// Libraries' exit handlers must not run under a call that is stuck in one of them.
int Finish(int code) {
  if (AwaitAbandoned(Milliseconds(200))) return code;
  std::fflush(nullptr);
  std::_Exit(code);
}

}  // namespace
}  // namespace culvert::cli

int main(int argc, char** argv) try {
  // A closed socket or a file size limit must come back as an error from the call that met it.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  culvert::SettleIn();
  return culvert::cli::Finish(culvert::cli::Main(argc, argv));
} catch (...) {
  const culvert::Error error = culvert::CurrentError();
  culvert::Log(culvert::LogLevel::kError, error.Describe());
  return culvert::cli::Finish(culvert::cli::ExitCodeFor(error));
}
