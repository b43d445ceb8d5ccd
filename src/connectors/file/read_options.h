#pragma once

#include "connectors/file/file_options.h"
#include "formats/excel/excel.h"
#include "formats/xml/xml.h"

namespace culvert::file {

/// The source's options that say how to decode files.
class ReadOptions {
 public:
  static OptionTable Table();
  ReadOptions(const Options& options, Flavor flavor);

  /// Binary files are named relative to `root`.
  std::unique_ptr<InputFormat> MakeFormat(Format format, const std::string& root) const;

 private:
  TextSettings text_;
  csv::Dialect csv_;
  hive_text::Dialect hive_;
  xml::Dialect xml_;
  excel::SheetChoice sheet_;
  std::string delimiter_;
};

}  // namespace culvert::file
