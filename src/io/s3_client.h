#pragma once

#include <aws/s3/S3Client.h>

#include "io/s3.h"

namespace culvert {

/// The SDK's client for a store. It tries a few times after a passing fault, such as an answer that breaks off.
std::unique_ptr<Aws::S3::S3Client> MakeS3Client(const S3Settings& settings);

}  // namespace culvert
