#pragma once

#include "api/registry.h"
#include "connectors/sql/connection.h"

namespace culvert::sql {

/// Adds a source and a sink for each driver, and `Jdbc`, which picks one by its URL. The drivers must live on.
void Register(const std::vector<const Driver*>& drivers, Registry& registry);

/// The server that the options name, with the driver for its URL's scheme, and what the URL says about reading.
std::pair<Server, ReadStyle> ReadServer(const std::vector<const Driver*>& drivers, const Options& options);

OptionTable ReadStyleOptions();
void ReadStyleFrom(const Options& options, ReadStyle& style);

OptionTable SourceOptions();
std::unique_ptr<Source> MakeSource(Server server, ReadStyle style, const Options& options);
/// A source of just these tables, which are named in full.
std::unique_ptr<Source> MakeTableSource(Server server, ReadStyle style, std::vector<TableId> tables);

OptionTable SinkOptions();
std::unique_ptr<Sink> MakeSink(Server server, const Options& options);

}  // namespace culvert::sql
