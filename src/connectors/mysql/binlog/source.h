#pragma once

#include "api/registry.h"

namespace culvert::mysql {

void RegisterBinlogSource(Registry& registry);

}  // namespace culvert::mysql
