#pragma once

#include "interpose/dispatch.h"

namespace fairlead::interpose {

/// Every call goes straight to the host.
Table host_table();

/// The same, but MPI_Init starts Fairlead.
Table starting_table();

/// Every call goes to another of Fairlead's libraries, or to the host if that does not take it over.
Table table_of_library(void* library);

/// Every call goes where host/functions.def says. It needs a runtime.
Table running_table();

}  // namespace fairlead::interpose
