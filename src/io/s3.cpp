#include "io/s3.h"

#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListMultipartUploadsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/ListPartsRequest.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/fail_point.h"
#include "base/formatted.h"
#include "base/json.h"
#include "base/text.h"
#include "io/local_file.h"
#include "io/s3_client.h"

namespace culvert {
namespace {

namespace model = Aws::S3::Model;

constexpr int64_t kFirstPartBytes = 8 << 20;
constexpr size_t kPartsPerSize = 1000;  // an upload has at most 10,000 parts, so they double in size this often

template <typename Outcome>
int StatusOf(const Outcome& outcome) {
  return outcome.IsSuccess() ? 200 : static_cast<int>(outcome.GetError().GetResponseCode());
}

/// What the object under a hidden name holds.
struct Upload {
  std::string path;
  std::string id;  ///< Empty until the store has said it.
  Strings parts;   ///< Their ETags; none until the file is closed.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Upload, path, id, parts)

class Bucket final : public ObjectStore, public std::enable_shared_from_this<Bucket> {
 public:
  Bucket(S3Settings settings, std::stop_token cancel)
      : settings_(std::move(settings)), cancel_(std::move(cancel)), client_(MakeS3Client(settings_)) {}

  std::string prefix() const override { return settings_.scheme + "://" + settings_.bucket; }
  bool files_grow() const override { return false; }

  std::optional<FileEntry> Stat(const std::string& path) const override {
    if (path != "/" && !path.ends_with('/')) {
      const auto head = client_->HeadObject(For<model::HeadObjectRequest>(path));
      if (head.IsSuccess()) {
        const auto& object = head.GetResult();
        return FileEntry{
            path, false, object.GetContentLength(), object.GetETag(), path, object.GetLastModified().Millis()};
      }
      // A refused HEAD has no text, and listing gives the reason.
      if (StatusOf(head) == 403 || StatusOf(head) == 400) Require(client_->ListObjectsV2(Listing(path)), "list", path);
      if (StatusOf(head) != 404) Require(head, "inspect", path);
    }
    if (ListPage(Listing(path).WithMaxKeys(1), path).GetContents().empty() && path != "/") return std::nullopt;
    return FileEntry{.path = path, .is_folder = true};
  }

  std::vector<FileEntry> List(const std::string& folder, Depth depth) const override {
    std::vector<FileEntry> files;
    model::ListObjectsV2Request request = Listing(folder);
    if (depth == Depth::kDirect) request.SetDelimiter("/");
    for (;;) {
      const auto page = ListPage(request, folder);
      for (const auto& object : page.GetContents()) {
        const std::string path = "/" + object.GetKey();
        if (path.ends_with('/') || (depth == Depth::kVisible && HasHiddenPart(path.substr(folder.size())))) continue;
        files.push_back({path, false, object.GetSize(), object.GetETag(), path, object.GetLastModified().Millis()});
      }
      if (!page.GetIsTruncated()) return files;
      const std::string& token = page.GetNextContinuationToken();
      if (token.empty() || token == request.GetContinuationToken())
        throw Error(Code::kFailed, Formatted("the listing of '{}{}' does not go on", prefix(), folder));
      request.SetContinuationToken(token);
    }
  }

  InputFilePtr Open(const FileEntry& entry) const override {
    return std::make_shared<Input>(shared_from_this(), entry);
  }

  std::unique_ptr<ByteSink> Stage(const std::string& hidden, const std::string& final_path) const override {
    Discard(hidden);
    Save(hidden, {.path = final_path});
    auto request = Encrypted(For<model::CreateMultipartUploadRequest>(final_path));
    request.SetContentType("application/octet-stream");
    const auto created = client_->CreateMultipartUpload(request);
    Require(created, "create", final_path);
    RequireBody(!created.GetResult().GetUploadId().empty(), "create", final_path);
    FailPoint("s3.created");
    Upload upload{final_path, created.GetResult().GetUploadId()};
    Save(hidden, upload);
    return std::make_unique<Output>(shared_from_this(), hidden, std::move(upload));
  }

  bool IsStaged(const std::string& hidden) const override {
    const auto upload = Load(hidden);
    if (!upload || upload->id.empty()) return false;
    const auto parts = client_->ListParts(For<model::ListPartsRequest>(upload->path).WithUploadId(upload->id));
    if (StatusOf(parts) != 404) Require(parts, "inspect the upload of", upload->path);
    return parts.IsSuccess();
  }

  void Publish(const std::string& hidden, const std::string& /*final_path*/) const override {
    const auto upload = Load(hidden);
    if (!upload) return;
    model::CompletedMultipartUpload parts;
    for (const auto& [index, tag] : std::views::enumerate(upload->parts))
      parts.AddParts(model::CompletedPart().WithPartNumber(static_cast<int>(index) + 1).WithETag(tag));
    const auto completed = client_->CompleteMultipartUpload(
        For<model::CompleteMultipartUploadRequest>(upload->path).WithUploadId(upload->id).WithMultipartUpload(parts));
    if (!completed.IsSuccess() && completed.GetError().GetExceptionName() == "InvalidPart") {
      throw Error(Code::kFailed, Formatted("the store has lost parts of the upload of '{}{}'", prefix(), upload->path),
                  "MinIO does that if it crashes while it completes one; pass --fresh to start anew");
    }
    if (StatusOf(completed) != 404) {
      Require(completed, "publish", upload->path);
      RequireBody(!completed.GetResult().GetETag().empty(), "publish", upload->path);
    } else if (!Stat(upload->path)) {  // otherwise an earlier try completed it
      throw Error(Code::kFailed, Formatted("the upload of '{}{}' is gone", prefix(), upload->path),
                  "a lifecycle rule may have removed it; pass --fresh to start anew");
    }
    FailPoint("s3.completed");
    Remove(hidden);
  }

  void Restage(const std::string& hidden, const std::string& other) const override {
    const auto upload = Load(hidden);
    if (!upload) return;
    Save(other, *upload);
    Remove(hidden);
  }

  void Discard(const std::string& hidden) const override {
    const auto upload = Load(hidden);
    if (!upload) return;
    for (const auto& id : upload->id.empty() ? OpenUploads(upload->path) : Strings{upload->id}) {
      const auto aborted =
          client_->AbortMultipartUpload(For<model::AbortMultipartUploadRequest>(upload->path).WithUploadId(id));
      if (StatusOf(aborted) != 404) Require(aborted, "abort the upload of", upload->path);
    }
    Remove(hidden);
  }

  void Remove(const std::string& path) const override {
    Require(client_->DeleteObject(For<model::DeleteObjectRequest>(path)), "remove", path);
  }

  void CreateFolder(const std::string& /*folder*/) const override {}

  void DiscardFolder(const std::string& folder) const override {
    for (const auto& file : List(folder, Depth::kAll)) {
      Discard(file.path);
      Remove(file.path);
    }
  }

  void PutFile(const std::string& path, const std::string& local_file) const override {
    auto request = Encrypted(For<model::PutObjectRequest>(path));
    request.SetBody(std::make_shared<std::fstream>(local_file, std::ios::in | std::ios::binary));
    if (!*request.GetBody()) ThrowFileError("read", local_file);
    Require(client_->PutObject(request), "write", path);
  }

  std::optional<std::string> PutIf(const std::string& path, const std::string& bytes,
                                   const std::string& version) const override {
    auto request = Encrypted(For<model::PutObjectRequest>(path));
    request.SetBody(std::make_shared<std::stringstream>(bytes));
    version.empty() ? request.SetIfNoneMatch("*") : request.SetIfMatch(version);
    const auto put = client_->PutObject(request);
    if (StatusOf(put) == 412 || StatusOf(put) == 409 || (StatusOf(put) == 404 && !version.empty())) return std::nullopt;
    Require(put, "write", path);
    return put.GetResult().GetETag();
  }

 private:
  class Input final : public InputFile {
   public:
    Input(std::shared_ptr<const Bucket> bucket, FileEntry entry)
        : bucket_(std::move(bucket)), entry_(std::move(entry)) {}

    int64_t size() const override { return entry_.size; }
    bool is_remote() const override { return true; }

    void ReadAt(int64_t offset, int64_t size, char* out) const override {
      if (size == 0) return;
      auto request = bucket_->For<model::GetObjectRequest>(entry_.path);
      request.WithRange(Formatted("bytes={}-{}", offset, offset + size - 1)).WithIfMatch(entry_.version);
      const auto got = bucket_->client_->GetObject(request);
      const std::string name = bucket_->prefix() + entry_.path;
      if (StatusOf(got) == 412)
        throw Error(Code::kJob, Formatted("source file '{}' has changed since the run began", name));
      bucket_->Require(got, "read", entry_.path);
      if (got.GetResult().GetContentLength() != size || got.GetResult().GetBody().read(out, size).gcount() != size)
        throw Error(Code::kTransient, Formatted("the store did not send the bytes of '{}' that were asked for", name));
    }

   private:
    std::shared_ptr<const Bucket> bucket_;
    FileEntry entry_;
  };

  class Output final : public ByteSink {
   public:
    Output(std::shared_ptr<const Bucket> bucket, std::string hidden, Upload upload)
        : bucket_(std::move(bucket)), hidden_(std::move(hidden)), upload_(std::move(upload)) {}

    void Close() override {
      if (part_->size() > 0 || upload_.parts.empty()) SendPart();
      bucket_->Save(hidden_, upload_);
    }

   private:
    void Append(std::string_view bytes) override {
      part_->Write(bytes);
      if (part_->size() >= kFirstPartBytes << (upload_.parts.size() / kPartsPerSize)) SendPart();
    }

    void SendPart() {
      auto request = bucket_->For<model::UploadPartRequest>(upload_.path);
      request.WithUploadId(upload_.id).WithPartNumber(static_cast<int>(upload_.parts.size()) + 1);
      request.SetContentLength(part_->size());
      request.SetBody(std::make_shared<std::stringstream>(part_->Contents()->Read(0, part_->size())));
      const auto sent = bucket_->client_->UploadPart(request);
      bucket_->Require(sent, "write", upload_.path);
      upload_.parts.push_back(sent.GetResult().GetETag());
      part_ = std::make_unique<ScratchFile>();
    }

    std::shared_ptr<const Bucket> bucket_;
    std::string hidden_;
    Upload upload_;
    std::unique_ptr<ScratchFile> part_ = std::make_unique<ScratchFile>();
  };

  template <typename Request>
  Request Cancellable() const {
    Request request;
    request.SetBucket(settings_.bucket);
    request.SetContinueRequestHandler([cancel = cancel_](const auto* /*request*/) { return !cancel.stop_requested(); });
    return request;
  }

  template <typename Request>
  Request For(const std::string& path) const {
    auto request = Cancellable<Request>();
    request.SetKey(path.substr(1));
    return request;
  }

  template <typename Request>
  Request Encrypted(Request request) const {
    if (!settings_.encryption.empty())
      request.SetServerSideEncryption(
          model::ServerSideEncryptionMapper::GetServerSideEncryptionForName(settings_.encryption));
    if (!settings_.encryption_key.empty()) request.SetSSEKMSKeyId(settings_.encryption_key);
    return request;
  }

  model::ListObjectsV2Request Listing(const std::string& folder) const {
    auto request = Cancellable<model::ListObjectsV2Request>();
    request.SetPrefix((folder.ends_with('/') ? folder : folder + "/").substr(1));
    return request;
  }

  template <typename Outcome>
  void Require(const Outcome& outcome, std::string_view action, const std::string& path) const {
    if (!outcome.IsSuccess()) Fail(outcome.GetError(), action, path);
  }

  /// An answer that does not give its length, as from some proxies, may end before its body without a sign of that.
  void RequireBody(bool has_body, std::string_view action, const std::string& path) const {
    if (!has_body)
      throw Error(Code::kTransient,
                  Formatted("cannot {} '{}{}': the store's answer broke off", action, prefix(), path));
  }

  model::ListObjectsV2Result ListPage(const model::ListObjectsV2Request& request, const std::string& folder) const {
    auto page = client_->ListObjectsV2(request);
    Require(page, "list", folder);
    RequireBody(!page.GetResult().GetName().empty() || !page.GetResult().GetContents().empty(), "list", folder);
    return page.GetResultWithOwnership();
  }

  [[noreturn]] void Fail(const Aws::S3::S3Error& error, std::string_view action, const std::string& path) const {
    const int status = static_cast<int>(error.GetResponseCode());
    const std::string& name = error.GetExceptionName();
    const std::string message = Formatted("cannot {} '{}{}': {}{}{} (HTTP status {})", action, prefix(), path, name,
                                          name.empty() ? "" : ": ", error.GetMessage(), std::max(status, 0));
    if (status == 401 || status == 403)
      throw Error(Code::kAccess, message, "check access_key and secret_key, or AWS_ACCESS_KEY_ID, and their rights");
    if (name == "NoSuchBucket")
      throw Error(Code::kJob, message, "create the bucket, or check its name and the endpoint");
    if (status == 507) throw Error(Code::kFailed, message, "free some space and run the same command again");
    const bool is_passing = error.ShouldRetry() || status < 300 || status >= 500;
    throw Error(is_passing ? Code::kTransient : Code::kFailed, message, status <= 0 ? "check the endpoint" : "");
  }

  /// None without the right to list them; an upload whose id was never saved holds no bytes.
  Strings OpenUploads(const std::string& path) const {
    const auto listed =
        client_->ListMultipartUploads(Cancellable<model::ListMultipartUploadsRequest>().WithPrefix(path.substr(1)));
    Strings ids;
    if (StatusOf(listed) == 403) return ids;
    Require(listed, "list the uploads of", path);
    for (const auto& upload : listed.GetResult().GetUploads()) {
      if (upload.GetKey() == path.substr(1)) ids.push_back(upload.GetUploadId());
    }
    return ids;
  }

  void Save(const std::string& hidden, const Upload& upload) const {
    auto request = Encrypted(For<model::PutObjectRequest>(hidden));
    request.SetBody(std::make_shared<std::stringstream>(Json(upload).dump()));
    Require(client_->PutObject(request), "write", hidden);
  }

  std::optional<Upload> Load(const std::string& hidden) const {
    const auto got = client_->GetObject(For<model::GetObjectRequest>(hidden));
    if (StatusOf(got) == 404) return std::nullopt;
    Require(got, "read", hidden);
    const Json json = Json::parse(got.GetResult().GetBody(), nullptr, /*allow_exceptions=*/false);
    return json.is_object() ? std::optional(json.get<Upload>()) : std::nullopt;
  }

  S3Settings settings_;
  std::stop_token cancel_;
  std::unique_ptr<Aws::S3::S3Client> client_;
};

}  // namespace

std::shared_ptr<const ObjectStore> S3FileSystem(S3Settings settings, std::stop_token cancel) {
  return std::make_shared<Bucket>(std::move(settings), std::move(cancel));
}

}  // namespace culvert
