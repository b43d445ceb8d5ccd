#pragma once

#include "api/registry.h"

namespace culvert::postgres {

void RegisterWalSource(Registry& registry);

}  // namespace culvert::postgres
