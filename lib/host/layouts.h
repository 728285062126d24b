#pragma once

#include "datatype/layout.h"
#include "host/api.h"

namespace fairlead::host {

/// The layout of any valid datatype but the null one, committed or not. Throws Error if it cannot be decoded.
LayoutRef decode_layout(MPI_Datatype type);

}  // namespace fairlead::host
