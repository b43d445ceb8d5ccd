#pragma once

#include "transforms/sql/feed.h"
#include "transforms/sql/lineage.h"

namespace culvert::duck {

/// A query over tables of known columns, with the table that it gives.
struct BoundQuery {
  /// `names`, if given, replace those that DuckDB gives the result's columns. Throws at the job file's line.
  BoundQuery(std::shared_ptr<const Query> parsed, const Strings& names, const TransformSetup& setup,
             const std::shared_ptr<Database>& database);

  /// Gives `output` the input's keys whose columns are all there, repeated or computed under the same name.
  void KeepKeys(const TableSchema& input, size_t input_index);

  std::shared_ptr<const Query> query;
  Connection connection;
  std::vector<std::unique_ptr<Feed>> feeds;  ///< By input.
  Strings relations;                         ///< By input, for Query::Text.
  std::vector<ResultColumn> results;
  Lineage lineage;
  TableSchema output;
};

/// Gives the database in which a row-wise query's lookups are the tables LookupName(input).
using LookupLoader = std::function<std::shared_ptr<Database>()>;
std::string LookupName(size_t input);
std::shared_ptr<Database> LoadLookups(const TransformSetup& setup);

std::unique_ptr<Transformer> BindRowWise(std::shared_ptr<const Query> query, const Strings& names,
                                         const TransformSetup& setup, const LookupLoader& lookups);
std::unique_ptr<Transformer> BindWhole(std::shared_ptr<const Query> query, const Strings& names,
                                       const TransformSetup& setup);

/// A folder of the job's for one database to spill to.
std::string SpillFolder(const TransformSetup& setup);

}  // namespace culvert::duck
