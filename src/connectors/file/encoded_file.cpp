#include "connectors/file/encoded_file.h"

#include <ranges>

#include "io/text_encoding.h"

namespace culvert::file {

EncodedFile::EncodedFile(const Encoding& encoding, const RunContext& context, const TableSchema& table,
                         std::unique_ptr<ByteSink> file, const std::string& name, ByteSource* old) {
  layers_.push_back(std::move(file));
  if (encoding.codec != Codec::kNone) layers_.push_back(Compress(*layers_.back(), encoding.codec));
  if (encoding.archive != Archive::kNone) {
    auto archive = std::make_unique<ArchiveWriter>(*layers_.back(), encoding.archive);
    const std::string inner = InnerName(name);
    archive->BeginEntry(FormatOfName(inner) ? inner : inner + encoding.extension);
    if (encoding.archive == Archive::kTar) measured_layer_ = layers_.size();
    layers_.push_back(std::move(archive));
  }
  if (!encoding.charset.empty()) layers_.push_back(EncodeText(*layers_.back(), encoding.charset));
  char last = '\n';
  for (std::string_view chunk; old != nullptr && !(chunk = old->Next()).empty(); last = chunk.back())
    layers_.back()->Write(chunk);
  if (last != '\n') layers_.back()->Write("\n");
  encoder_ = encoding.output(context, table, *layers_.back());
}

EncodedFile::~EncodedFile() {
  encoder_.reset();
  while (!layers_.empty()) layers_.pop_back();
}

int64_t EncodedFile::Bytes() const { return layers_[measured_layer_]->size() + encoder_->held_bytes(); }

void EncodedFile::Close() {
  encoder_->End();
  for (const auto& layer : std::views::reverse(layers_)) layer->Close();
}

}  // namespace culvert::file
