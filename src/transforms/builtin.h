#pragma once

#include "api/registry.h"

namespace culvert {

/// Adds every transform in this build.
void RegisterTransforms(Registry& registry);

// Each one's entry point.
void RegisterColumnTransforms(Registry& registry);
void RegisterIpLocation(Registry& registry);
void RegisterMask(Registry& registry);
void RegisterReplaceTransforms(Registry& registry);
void RegisterRowKindTransforms(Registry& registry);
void RegisterScript(Registry& registry);
void RegisterSplitTransforms(Registry& registry);
void RegisterSql(Registry& registry);
void RegisterTimestampAdd(Registry& registry);
void RegisterWindowAggregate(Registry& registry);

}  // namespace culvert
